package runner

import (
	"fmt"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/glovebox/glovebox/internal/protocol"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/profiles"
	"github.com/glovebox/glovebox/seccomp"
	"github.com/glovebox/glovebox/seccomp/allowlist"
)

const (
	cpuPeriodMicroseconds = 100_000
	maxOpenFiles          = 16384
	// oomScoreAdj makes the host's OOM killer select jobs before other processes.
	oomScoreAdj = 500
)

// tmpfsModes maps each writable mount to the mode of its root.
var tmpfsModes = map[string]string{protocol.SharedMemoryDir: "1777", protocol.TempDir: "1777", protocol.WorkDir: "755"}

// Spec returns the OCI spec of a profile's container. It is the only definition of
// a container: both engines create from it, and package verify checks against it.
func Spec(profile *profiles.Profile, limits job.Limits) (*specs.Spec, error) {
	rules, err := allowlist.ResolveRules(profile.Syscalls)
	if err != nil {
		return nil, err
	}
	return &specs.Spec{
		Version:  specs.Version,
		Hostname: protocol.Hostname,
		Root:     &specs.Root{Path: "rootfs", Readonly: true},
		Process: &specs.Process{
			User: specs.User{UID: protocol.UID, GID: protocol.UID},
			Args: []string{protocol.GuestPath, protocol.RoleGuest},
			// This is the guest's environment. The job's is profiles.Plan.ExpandEnvironment.
			Env:             []string{"GOMAXPROCS=1", "GODEBUG=memprofilerate=0"},
			Cwd:             protocol.WorkDir,
			Capabilities:    &specs.LinuxCapabilities{},
			NoNewPrivileges: true,
			OOMScoreAdj:     new(oomScoreAdj),
			Rlimits: []specs.POSIXRlimit{
				{Type: "RLIMIT_NOFILE", Soft: maxOpenFiles, Hard: maxOpenFiles},
				{Type: "RLIMIT_CORE"}, {Type: "RLIMIT_MSGQUEUE"}, {Type: "RLIMIT_RTPRIO"}, {Type: "RLIMIT_NICE"},
			},
		},
		Mounts: []specs.Mount{
			{Destination: "/proc", Type: "proc", Source: "proc", Options: []string{
				"ro", "nosuid", "nodev", "noexec",
			}},
			{Destination: "/dev", Type: "tmpfs", Source: "tmpfs", Options: []string{
				"ro", "nosuid", "mode=755", "size=64k",
			}},
			{Destination: "/dev/pts", Type: "devpts", Source: "devpts", Options: []string{
				"nosuid", "noexec", "newinstance", "ptmxmode=0666", "mode=0620", "max=32",
			}},
			buildTmpfsMount(protocol.SharedMemoryDir, limits),
			buildTmpfsMount(protocol.TempDir, limits),
			buildTmpfsMount(protocol.WorkDir, limits),
		},
		Linux: &specs.Linux{
			Namespaces: []specs.LinuxNamespace{
				{Type: specs.PIDNamespace}, {Type: specs.MountNamespace}, {Type: specs.NetworkNamespace},
				{Type: specs.IPCNamespace}, {Type: specs.UTSNamespace}, {Type: specs.CgroupNamespace},
			},
			Resources: buildResources(limits),
			Seccomp:   seccomp.BuildOCIProfile(rules),
			MaskedPaths: []string{
				"/proc/acpi", "/proc/asound", "/proc/cmdline", "/proc/interrupts", "/proc/kallsyms", "/proc/kcore",
				"/proc/keys", "/proc/latency_stats", "/proc/sched_debug", "/proc/scsi", "/proc/timer_list",
			},
		},
	}, nil
}

// buildTmpfsMount returns a private, writable tmpfs. It allows exec, because jobs run the programs that they compile.
func buildTmpfsMount(destination string, limits job.Limits) specs.Mount {
	return specs.Mount{Destination: destination, Type: "tmpfs", Source: "tmpfs", Options: []string{
		"nosuid", "nodev", "exec", "mode=" + tmpfsModes[destination],
		fmt.Sprintf("uid=%d", protocol.UID), fmt.Sprintf("gid=%d", protocol.UID),
		fmt.Sprintf("size=%d", limits.Disk), fmt.Sprintf("nr_inodes=%d", limits.Inodes),
	}}
}

func buildResources(limits job.Limits) *specs.LinuxResources {
	return &specs.LinuxResources{
		// Swap is the limit on memory plus swap, so a value equal to Limit disables swap.
		Memory: &specs.LinuxMemory{Limit: new(int64(limits.Memory)), Swap: new(int64(limits.Memory))},
		CPU: &specs.LinuxCPU{
			Quota:  new(int64(limits.CPUs * cpuPeriodMicroseconds)),
			Period: new(uint64(cpuPeriodMicroseconds)),
		},
		Pids: &specs.LinuxPids{Limit: new(limits.Pids)},
	}
}
