//go:build !unix

package natsserver

import "io/fs"

// isOwnedByCurrentUser returns true, because each Windows user has a separate temporary directory.
func isOwnedByCurrentUser(fs.FileInfo) bool { return true }
