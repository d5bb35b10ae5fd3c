//go:build !linux

package natsserver

import "os"

func getDiskSpace(string) (space diskSpace, ok bool) { return diskSpace{}, false }

func allocateFile(file *os.File, size int64) error { return fillFile(file, size) }
