//go:build linux

package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

const tracefsPath = "/sys/kernel/tracing"

// readSyscallTracepointID mounts tracefs in the benchmark's private mount namespace.
var readSyscallTracepointID = sync.OnceValues(func() (uint64, error) {
	_ = unix.Mount("tracefs", tracefsPath, "tracefs", 0, "") // If it fails and is needed, so does the read.
	text, err := os.ReadFile(tracefsPath + "/events/raw_syscalls/sys_enter/id")
	if err != nil {
		return 0, err
	}
	return strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
})

// countHostSyscalls returns the number of system calls on the whole host during runLoad, which counting slows.
// The error is errors.ErrUnsupported if the kernel cannot count them.
func countHostSyscalls(runLoad func() error) (count uint64, err error) {
	tracepointID, err := readSyscallTracepointID()
	if err != nil {
		return 0, fmt.Errorf("%w: %w", errors.ErrUnsupported, err)
	}
	attributes := unix.PerfEventAttr{Type: unix.PERF_TYPE_TRACEPOINT, Config: tracepointID}
	attributes.Size = uint32(unsafe.Sizeof(attributes))
	var counterFDs []int
	defer func() {
		for _, fd := range counterFDs {
			_ = unix.Close(fd)
		}
	}()
	for cpu := range runtime.NumCPU() {
		fd, err := unix.PerfEventOpen(&attributes, -1, cpu, -1, unix.PERF_FLAG_FD_CLOEXEC)
		if err != nil {
			return 0, fmt.Errorf("%w: open a counter for CPU %d: %w", errors.ErrUnsupported, cpu, err)
		}
		counterFDs = append(counterFDs, fd)
	}
	if err := runLoad(); err != nil {
		return 0, err
	}
	for _, fd := range counterFDs {
		var value [8]byte
		if _, err := unix.Read(fd, value[:]); err != nil {
			return 0, fmt.Errorf("read a system call counter: %w", err)
		}
		count += binary.NativeEndian.Uint64(value[:])
	}
	return count, nil
}
