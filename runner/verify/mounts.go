package verify

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/go-units"
	"github.com/moby/sys/mountinfo"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/glovebox/glovebox/internal/protocol"
)

// Devices lists the device nodes in a container's /dev, other than pseudoterminals.
var Devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}

// runtimeMounts are added by container runtimes, and accepted if they are read-only.
var runtimeMounts = []string{
	protocol.HostsPath, "/etc/hostname", "/etc/resolv.conf", "/dev/mqueue", "/sys", protocol.ToolsDir,
}

// checkMounts verifies that mountInfo has the mounts of spec, and no others except
// those that are known to be harmless. Of several mounts at one path, only the last
// is visible, so only that one is checked. emulated is true under gVisor.
func checkMounts(spec *specs.Spec, mountInfo string, emulated bool) error {
	checkMount := checkLinuxMount
	if emulated {
		checkMount = checkEmulatedMount
	}
	mountList, err := mountinfo.GetMountsFromReader(strings.NewReader(mountInfo), nil)
	if err != nil {
		return newConfinementError("parse mountinfo: %v", err)
	}
	mounts := map[string]*mountinfo.Info{}
	for _, mount := range mountList {
		mounts[mount.Mountpoint] = mount
	}
	for _, expected := range append([]specs.Mount{{Destination: "/", Options: []string{"ro"}}}, spec.Mounts...) {
		if err := checkMount(expected, mounts[expected.Destination]); err != nil {
			return err
		}
		delete(mounts, expected.Destination)
	}
	for path, mount := range mounts {
		isUnderSys := strings.HasPrefix(path, "/sys/")
		switch {
		case slices.Contains(Devices, path), slices.Contains(spec.Linux.MaskedPaths, path):
		case isUnderSys && mounts["/sys"] != nil && mounts["/sys"].FSType == "tmpfs": // Hidden by the /sys mask.
		case isUnderSys && emulated && mount.FSType == "cgroup": // Emulated by gVisor, and owned by root.
		case (slices.Contains(runtimeMounts, path) || isUnderSys) && hasOption(mount.Options, "ro"):
		default:
			return newConfinementError("unexpected mount at %s", path)
		}
	}
	return nil
}

func checkLinuxMount(expected specs.Mount, actual *mountinfo.Info) error {
	if err := checkMountTypeAndSize(expected, actual); err != nil || !isWritableTmpfs(expected) {
		return err
	}
	inodeCount := parseNumericOption(actual.VFSOptions, "nr_inodes=")
	inodeLimit := parseNumericOption(strings.Join(expected.Options, ","), "nr_inodes=")
	if inodeCount <= 0 || inodeCount > inodeLimit {
		return newConfinementError("%s has nr_inodes=%d, expected 1 to %d",
			expected.Destination, inodeCount, inodeLimit)
	}
	return nil
}

// checkEmulatedMount is checkLinuxMount for gVisor. gVisor emulates /proc and /dev,
// and stores inodes in its own memory, which the container's memory limit bounds.
func checkEmulatedMount(expected specs.Mount, actual *mountinfo.Info) error {
	isEmulated := slices.Contains([]string{"/proc", "/dev"}, expected.Destination)
	if actual != nil && actual.FSType == expected.Type && isEmulated {
		return nil
	}
	return checkMountTypeAndSize(expected, actual)
}

func isWritableTmpfs(mount specs.Mount) bool {
	return mount.Type == "tmpfs" && !slices.Contains(mount.Options, "ro")
}

func checkMountTypeAndSize(expected specs.Mount, actual *mountinfo.Info) error {
	path := expected.Destination
	if actual == nil {
		return newConfinementError("%s is not mounted", path)
	}
	if slices.Contains(expected.Options, "ro") {
		if !hasOption(actual.Options, "ro") {
			return newConfinementError("%s is writable, expected a read-only mount", path)
		}
		return nil
	}
	if actual.FSType != expected.Type || actual.Root != "/" {
		return newConfinementError("%s has type %s and root %s, expected a new %s",
			path, actual.FSType, actual.Root, expected.Type)
	}
	// mountinfo omits an option that equals the kernel's default, which a limit is very unlikely to.
	size := parseNumericOption(actual.VFSOptions, "size=")
	sizeLimit := parseNumericOption(strings.Join(expected.Options, ","), "size=")
	if isWritableTmpfs(expected) && (size <= 0 || size >= sizeLimit+int64(os.Getpagesize())) {
		return newConfinementError("%s has size=%d, expected 1 to %d bytes", path, size, sizeLimit)
	}
	return nil
}

func hasOption(options, option string) bool {
	return slices.Contains(strings.Split(options, ","), option)
}

// parseNumericOption returns the value of the option that starts with prefix, or 0 if there is none.
func parseNumericOption(options, prefix string) int64 {
	for option := range strings.SplitSeq(options, ",") {
		if text, found := strings.CutPrefix(option, prefix); found {
			if value, err := strconv.ParseInt(text, 10, 64); err == nil {
				return value
			}
			value, _ := units.RAMInBytes(text)
			return value
		}
	}
	return 0
}
