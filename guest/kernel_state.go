package guest

import (
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	// niceIndex is the index of the nice value among the fields of /proc/PID/stat that follow the command name.
	niceIndex = 16
	// controlSocketCount is the number of sockets that connect the guest and a fork server.
	controlSocketCount = 2
)

// checkKernelState reports whether the container is free of everything but files that can outlive a
// step's processes: System V objects, sockets, and changes to the processes that start the next step.
func (g *guest) checkKernelState() bool {
	for _, table := range []string{"/proc/sysvipc/shm", "/proc/sysvipc/sem", "/proc/sysvipc/msg"} {
		if strings.Count(g.readProcFile(table), "\n") > 1 { // The first line is a header.
			return false
		}
	}
	expectedSocketCount := 0
	if g.forkServer != nil {
		expectedSocketCount = controlSocketCount
		if g.readProcessState(g.forkServer.pid) != g.checkpoint.processState {
			return false
		}
	}
	// A connection in TIME_WAIT keeps its port, and is counted only as "tw".
	socketCounts := g.readProcFile("/proc/1/net/sockstat")
	return strings.HasPrefix(socketCounts, "sockets: used "+strconv.Itoa(expectedSocketCount)+"\n") &&
		strings.Contains(socketCounts, " tw 0 ") &&
		g.readProcessState(initPID) == g.checkpoint.processState
}

// readProcessState returns the attributes of pid that another process with the same UID can change.
func (g *guest) readProcessState(pid int) (state string) {
	procDir := "/proc/" + strconv.Itoa(pid)
	_, statFields, _ := strings.CutLast(g.readProcFile(procDir+"/stat"), ")")
	if fields := strings.Fields(statFields); len(fields) > niceIndex {
		state = fields[niceIndex]
	}
	for line := range strings.Lines(g.readProcFile(procDir + "/status")) {
		if key, _, _ := strings.Cut(line, ":"); key == "SigPnd" || key == "ShdPnd" || key == "Cpus_allowed" {
			state += line
		}
	}
	return state
}

// readProcFile returns the start of a file, or "" if it is unreadable.
func (g *guest) readProcFile(path string) string {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer closeFDs(fd)
	n, _ := unix.Read(fd, g.buffer)
	return string(g.buffer[:max(n, 0)])
}
