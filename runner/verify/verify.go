// Package verify checks a new container's confinement against its spec, before
// the container receives any job data. It trusts only the kernel: it reads /proc
// and the cgroup file system, and ignores what the engine reports.
package verify

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/glovebox/glovebox/runner/cgroup"
	"github.com/glovebox/glovebox/runner/internal/kernelfile"
)

// ProcFiles names the files in /proc/PID that CheckReport takes, in order.
var ProcFiles = []string{"status", "mountinfo", "net/dev"}

var (
	// ErrNotConfined matches every error that reports a difference between a container and its spec.
	ErrNotConfined = errors.New("container is not confined as its spec requires")
	// ErrLimitNotEnforced matches an error for a cgroup limit that this host
	// would not enforce on any other container either.
	ErrLimitNotEnforced = errors.New("cgroup limit is not enforced")
	// ErrProcessMissing matches an error for a process that exited before it could be verified.
	ErrProcessMissing = errors.New("container process not found")
)

// namespaceFiles maps each namespace type to its file name in /proc/PID/ns.
var namespaceFiles = map[specs.LinuxNamespaceType]string{
	specs.PIDNamespace: "pid", specs.MountNamespace: "mnt", specs.NetworkNamespace: "net",
	specs.IPCNamespace: "ipc", specs.UTSNamespace: "uts", specs.CgroupNamespace: "cgroup",
}

// workerNamespaces maps each file name in namespaceFiles to this process's namespace ID.
var workerNamespaces = func() map[string]string {
	namespaces := map[string]string{}
	for _, name := range namespaceFiles {
		namespaces[name], _ = os.Readlink("/proc/self/ns/" + name)
	}
	return namespaces
}()

// fallbackTunnels are interfaces that exist, in the down state, in every network
// namespace once their kernel module is loaded.
var fallbackTunnels = []string{
	"tunl0", "sit0", "ip6tnl0", "gre0", "gretap0", "erspan0", "ip_vti0", "ip6_vti0", "ip6gre0",
}

func newConfinementError(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrNotConfined, fmt.Errorf(format, args...))
}

// Guest identifies glovebox's own part of a container's cgroup.
type Guest struct {
	// PID is the guest's PID on the host, or 0 if it is not visible there.
	PID int
	// TaskCount is the number of threads in the cgroup that do not belong to the job.
	TaskCount int64
}

// CheckProcesses verifies the limits of group and every process in it, through the host's /proc.
func CheckProcesses(spec *specs.Spec, group cgroup.Group, hasWaitingProcess bool) (guest Guest, err error) {
	if err := CheckCgroupLimits(group, spec.Linux.Resources); err != nil {
		return Guest{}, err
	}
	pids, err := group.ListProcesses()
	if err != nil {
		return Guest{}, err
	}
	if len(pids) == 0 || hasWaitingProcess && len(pids) == 1 {
		return Guest{}, fmt.Errorf("%w: cgroup contains %d processes", ErrProcessMissing, len(pids))
	}
	if guest.TaskCount, err = group.ReadTaskCount(); err != nil {
		return Guest{}, err
	}
	var verifiedNamespaces []string
	for _, pid := range pids {
		process, err := checkProcess(spec, group, pid, verifiedNamespaces)
		if errors.Is(err, fs.ErrNotExist) {
			return Guest{}, fmt.Errorf("%w: %w", ErrProcessMissing, err)
		}
		if err != nil {
			return Guest{}, err
		}
		verifiedNamespaces = process.namespaces
		guest.TaskCount -= process.jobThreadCount
		if process.jobThreadCount == 0 {
			guest.PID = pid
		}
	}
	return guest, nil
}

// processInfo describes a process that passed checkProcess.
type processInfo struct {
	namespaces []string
	// jobThreadCount is the process's thread count, or 0 if it is the guest.
	jobThreadCount int64
}

// checkProcess verifies one process. It skips the mount and interface checks if
// the process is in verifiedNamespaces, which have already passed them.
func checkProcess(spec *specs.Spec, group cgroup.Group, pid int, verifiedNamespaces []string) (processInfo, error) {
	var info processInfo
	procDir := "/proc/" + strconv.Itoa(pid) + "/"
	if actual, err := cgroup.FindByPID(pid); err != nil {
		return info, err
	} else if !maps.Equal(actual, group) {
		return info, newConfinementError("process %d is in cgroup %v, expected %v", pid, actual, group)
	}
	status, err := kernelfile.ReadFile(procDir + "status")
	if err != nil {
		return info, err
	}
	if err := errors.Join(checkCredentials(status), checkIsolation(status)); err != nil {
		return info, err
	}
	if nestedPIDs := strings.Fields(kernelfile.FindField(status, "NSpid:")); nestedPIDs[len(nestedPIDs)-1] != "1" {
		info.jobThreadCount, _ = strconv.ParseInt(kernelfile.FindField(status, "Threads:"), 10, 64)
	}

	info.namespaces, err = checkNamespaces(procDir, spec)
	switch {
	case err != nil:
		return info, err
	case len(verifiedNamespaces) > 0 && slices.Equal(info.namespaces, verifiedNamespaces):
		return info, nil
	case len(verifiedNamespaces) > 0 && len(info.namespaces) > 0:
		return info, newConfinementError("process %d is in namespaces %v, expected %v",
			pid, info.namespaces, verifiedNamespaces)
	}
	mountInfo, mountInfoErr := kernelfile.ReadFile(procDir + "mountinfo")
	netDev, netDevErr := kernelfile.ReadFile(procDir + "net/dev")
	if err := errors.Join(mountInfoErr, netDevErr); err != nil {
		return info, err
	}
	return info, errors.Join(checkMounts(spec, mountInfo, false), checkInterfaces(netDev))
}

// checkNamespaces verifies that a process shares none of spec's namespaces with the
// worker, and returns their IDs. It returns nil if they are unreadable, as those of
// a Docker container are for a non-root worker. The PID, mount and network
// namespaces are then still covered by checkIsolation, checkMounts and checkInterfaces.
func checkNamespaces(procDir string, spec *specs.Spec) ([]string, error) {
	var namespaces []string
	for _, namespace := range spec.Linux.Namespaces {
		name := namespaceFiles[namespace.Type]
		namespaceID, err := os.Readlink(procDir + "ns/" + name)
		if errors.Is(err, fs.ErrPermission) {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		if namespaceID == workerNamespaces[name] {
			return nil, newConfinementError("process shares the worker's %s namespace", namespace.Type)
		}
		namespaces = append(namespaces, namespaceID)
	}
	return namespaces, nil
}

// CheckReport is CheckProcesses for a runtime with its own kernel, such as gVisor,
// whose processes are not visible in the host's /proc. procFileContents holds
// ProcFiles as the guest read them, which is trusted because it has no job yet.
func CheckReport(spec *specs.Spec, group cgroup.Group, procFileContents []string) (guestTaskCount int64, err error) {
	if len(procFileContents) != len(ProcFiles) {
		return 0, newConfinementError("guest reported %d files, expected %v", len(procFileContents), ProcFiles)
	}
	guestTaskCount, err = group.ReadTaskCount()
	return guestTaskCount, errors.Join(
		err,
		CheckCgroupLimits(group, spec.Linux.Resources),
		checkCredentials(procFileContents[0]),
		checkMounts(spec, procFileContents[1], true),
		checkInterfaces(procFileContents[2]),
	)
}

// CheckCgroupLimits verifies that the limits of group are at least as strict as expected.
func CheckCgroupLimits(group cgroup.Group, expected *specs.LinuxResources) error {
	actual, err := group.ReadLimits()
	switch {
	case err != nil:
		return fmt.Errorf("read the container's cgroup limits: %w", err)
	case actual.Memory > *expected.Memory.Limit:
		return newLimitError("memory", actual.Memory, *expected.Memory.Limit, "enable the memory cgroup controller")
	case actual.Swap > 0:
		return newLimitError("swap", actual.Swap, 0, "boot with swapaccount=1, or turn swap off")
	case actual.Pids > *expected.Pids.Limit:
		return newLimitError("pids", actual.Pids, *expected.Pids.Limit, "enable the pids cgroup controller")
	case actual.CPUQuota > *expected.CPU.Quota:
		return newLimitError("CPU quota", actual.CPUQuota, *expected.CPU.Quota, "enable the cpu cgroup controller")
	case actual.CPUPeriod != int64(*expected.CPU.Period):
		return newLimitError("CPU period", actual.CPUPeriod, int64(*expected.CPU.Period),
			"enable the cpu cgroup controller")
	}
	return nil
}

func newLimitError(resource string, actual, expected int64, advice string) error {
	return newConfinementError("%w: %s limit is %d, expected %d; %s",
		ErrLimitNotEnforced, resource, actual, expected, advice)
}

// checkCredentials verifies in /proc/PID/status that the process is not root, has
// and can gain no capability, and has a seccomp filter.
func checkCredentials(status string) error {
	for _, key := range []string{"Uid:", "Gid:", "Groups:"} {
		ids := strings.Fields(kernelfile.FindField(status, key))
		if slices.Contains(ids, "0") || len(ids) == 0 && key != "Groups:" {
			return newConfinementError("%s %v, expected non-root IDs", key, ids)
		}
	}
	for _, key := range []string{"CapInh:", "CapPrm:", "CapEff:", "CapBnd:"} {
		if capabilities := kernelfile.FindField(status, key); capabilities != "0000000000000000" {
			return newConfinementError("%s %q, expected an empty set", key, capabilities)
		}
	}
	if mode := kernelfile.FindField(status, "Seccomp:"); mode != "2" {
		return newConfinementError("seccomp mode is %q, expected 2 (filter)", mode)
	}
	return nil
}

// checkIsolation verifies the fields of /proc/PID/status that Linux has and gVisor lacks.
func checkIsolation(status string) error {
	if noNewPrivs := kernelfile.FindField(status, "NoNewPrivs:"); noNewPrivs != "1" {
		return newConfinementError("NoNewPrivs is %q, expected 1", noNewPrivs)
	}
	if nestedPIDs := strings.Fields(kernelfile.FindField(status, "NSpid:")); len(nestedPIDs) < 2 {
		return newConfinementError("NSpid is %v, expected a nested PID namespace", nestedPIDs)
	}
	return nil
}

// checkInterfaces verifies that /proc/PID/net/dev lists only lo and fallbackTunnels.
func checkInterfaces(netDev string) error {
	if netDev == "" {
		return newConfinementError("net/dev is empty, expected a list of network interfaces")
	}
	for line := range strings.Lines(netDev) {
		name, _, isInterface := strings.Cut(strings.TrimSpace(line), ":")
		if isInterface && name != "lo" && !slices.Contains(fallbackTunnels, name) {
			return newConfinementError("unexpected network interface %s", name)
		}
	}
	return nil
}
