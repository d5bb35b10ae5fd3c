// Package protocol defines what the host and the container agree on: paths, IDs
// and descriptor passing here, frames in package frame, and the parser's reply in
// package parsewire. Both sides import it, and it imports neither. It handles no
// data from a job.
package protocol

// Paths inside every container.
const (
	// WorkDir is the job's working directory, which holds its input and output files.
	WorkDir = "/work"
	// TempDir is the job's temporary and home directory.
	TempDir = "/tmp"
	// SharedMemoryDir holds POSIX shared memory objects and semaphores.
	SharedMemoryDir = "/dev/shm"
	// TestReportPath is the file to which a profile's test runner appends its results.
	TestReportPath = TempDir + "/.test-report"
	// ToolsDir is the read-only directory that holds the guest and the profile's tools.
	ToolsDir = "/.glovebox/bin"
	// GuestPath is the path of the guest executable.
	GuestPath = ToolsDir + "/" + GuestName
	// HostsPath is the path at which a job reads HostsFile.
	HostsPath = "/etc/hosts"
)

// The identity of every container.
const (
	// UID is the user ID and the group ID of a job inside its container.
	UID = 1000
	// Hostname is the hostname of the container's UTS namespace.
	Hostname = "glovebox"
	// HostsFile is the content of HostsPath. It overrides the image's file.
	HostsFile = "127.0.0.1\tlocalhost " + Hostname + "\n::1\tlocalhost\n"
)

// GuestName is the file name of the guest executable, on the host and in ToolsDir.
const GuestName = "glovebox-guest"

// The roles in which the host starts the guest executable. The role is its only argument.
const (
	// RoleGuest runs it as PID 1 of a container.
	RoleGuest = "guest"
	// RoleSupervisor runs it as the native engine's parent process of a set of containers.
	RoleSupervisor = "supervisor"
)
