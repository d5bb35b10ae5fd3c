//go:build unix

package natsserver

import (
	"io/fs"
	"os"
	"syscall"
)

func isOwnedByCurrentUser(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Geteuid()
}
