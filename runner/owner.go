package runner

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/glovebox/glovebox/runner/internal/kernelfile"
)

// NewOwnerID returns a label for the containers and cgroups that this process
// creates, from which another worker can determine whether it is still running.
// The format is NAMESPACE-PID-STARTTIME-RANDOM.
func NewOwnerID() string {
	pid := os.Getpid()
	startTime, _ := readStartTime(pid)
	return strings.Join([]string{getPIDNamespaceID(), strconv.Itoa(pid), startTime, rand.Text()[:6]}, "-")
}

// IsOwnerDead reports whether the process that ownerID identifies has certainly
// exited. It returns false for one of another boot or PID namespace, which is not visible.
func IsOwnerDead(ownerID string) bool {
	parts := strings.Split(ownerID, "-")
	if len(parts) != 4 || parts[0] != getPIDNamespaceID() {
		return false
	}
	pid, err := strconv.Atoi(parts[1])
	if err != nil {
		return false
	}
	startTime, err := readStartTime(pid)
	if errors.Is(err, fs.ErrNotExist) { // hidepid can hide other users' processes from /proc, but not from kill.
		return errors.Is(unix.Kill(pid, 0), unix.ESRCH)
	}
	return err == nil && startTime != parts[2]
}

// getPIDNamespaceID returns a hash of the boot ID and this process's PID namespace.
var getPIDNamespaceID = sync.OnceValue(func() string {
	bootID, _ := kernelfile.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	return fmt.Sprintf("%.4x", sha256.Sum256([]byte(bootID+namespace)))
})

// readStartTime returns a process's start time in clock ticks, which distinguishes
// it from a later process with the same PID.
func readStartTime(pid int) (string, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return "", err
	}
	stat, err := process.Stat()
	if err != nil {
		return "", err
	}
	return strconv.FormatUint(stat.Starttime, 10), nil
}
