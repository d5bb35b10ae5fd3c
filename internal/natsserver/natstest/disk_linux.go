package natstest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/glovebox/glovebox/internal/testutil"
)

// MountDisk returns a directory on a new tmpfs of sizeMiB, which is unmounted when the test ends.
// It skips the test if the process may not mount.
func MountDisk(t testing.TB, sizeMiB int) string {
	t.Helper()
	directory := t.TempDir()
	err := syscall.Mount("tmpfs", directory, "tmpfs", 0, fmt.Sprintf("size=%dm", sizeMiB))
	if errors.Is(err, os.ErrPermission) {
		t.Skipf("requires the privilege to mount a tmpfs: %v", err)
	}
	testutil.RequireNoError(t, err)
	t.Cleanup(func() { testutil.RequireNoError(t, syscall.Unmount(directory, syscall.MNT_DETACH)) })
	return directory
}

// FillDisk takes all free space of a directory from MountDisk, as another program might. It can be called again.
// freeSpace undoes all calls.
func FillDisk(t testing.TB, directory string) (freeSpace func()) {
	t.Helper()
	file := testutil.Must(os.OpenFile(filepath.Join(directory, "filler"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600))
	defer file.Close()
	var err error
	for block := make([]byte, 1<<20); err == nil; {
		_, err = file.Write(block)
	}
	testutil.RequireErrorIs(t, err, syscall.ENOSPC)
	return func() { testutil.RequireNoError(t, os.Remove(file.Name())) }
}
