//go:build !linux

package stdin

import "os"

// ReopenPollable returns nil, because only Linux can reopen a pipe.
func ReopenPollable(*os.File) *os.File { return nil }
