package guest

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/glovebox/glovebox/guest/internal/pid1"
	"github.com/glovebox/glovebox/internal/protocol/frame"
)

const readOnlyMountFlags = unix.MS_RDONLY | unix.MS_NOSUID | unix.MS_NODEV

// buildContainer performs a container runtime's setup from inside the new namespaces.
func buildContainer(config *frame.RootfsConfig, init *pid1.Process) error {
	if err := buildRootfs(config, init); err != nil {
		return err
	}
	if err := unix.Sethostname([]byte(config.Hostname)); err != nil {
		return fmt.Errorf("set hostname to %q: %w", config.Hostname, err)
	}
	return enableLoopback()
}

// buildRootfs mounts a private overlay of the image, with no upper layer, as the
// root. File locks and inotify watches attach to the overlay's inodes, so other
// jobs cannot observe them.
func buildRootfs(config *frame.RootfsConfig, init *pid1.Process) error {
	if err := mountOverlay(stagedImage); err != nil {
		return err
	}
	for _, mount := range config.Mounts {
		var err error
		switch {
		case mount.Target == stagedDev: // A user namespace can bind-mount device nodes but not create them.
			err = unix.Mount(stagedDev, stagedRoot+mount.Target, "", unix.MS_BIND|unix.MS_REC, "")
		case mount.Type == "proc":
			err = init.MountProc(stagedRoot+mount.Target, mount.Flags, mount.Data)
		default:
			err = unix.Mount(mount.Type, stagedRoot+mount.Target, mount.Type, mount.Flags, mount.Data)
		}
		if err != nil {
			return fmt.Errorf("mount %s: %w", mount.Target, err)
		}
	}
	for _, path := range config.MaskedPaths {
		if err := maskPath(stagedRoot + path); err != nil {
			return fmt.Errorf("mask %s: %w", path, err)
		}
	}
	return pivotRoot(stagedRoot)
}

func mountOverlay(imageDir string) error {
	err := unix.Mount("overlay", stagedRoot, "overlay", readOnlyMountFlags, "lowerdir="+stagedTools+":"+imageDir)
	return os.NewSyscallError("mount overlay of the image store", err)
}

// maskPath mounts an empty file or directory over path, if path exists.
func maskPath(path string) error {
	err := unix.Mount(stagedEmptyFile, path, "", unix.MS_BIND, "")
	if errors.Is(err, unix.ENOTDIR) {
		err = unix.Mount(stagedEmptyDir, path, "", unix.MS_BIND, "")
	}
	if errors.Is(err, unix.ENOENT) {
		return nil
	}
	return err
}

// pivotRoot stacks the old root on newRoot and detaches it, which needs no put_old directory.
func pivotRoot(newRoot string) error {
	err := unix.Chdir(newRoot)
	if err == nil {
		err = unix.PivotRoot(".", ".")
	}
	if err == nil {
		err = unix.Unmount(".", unix.MNT_DETACH)
	}
	if err != nil {
		return fmt.Errorf("pivot root to %s: %w", newRoot, err)
	}
	return unix.Chdir("/")
}

func enableLoopback() error {
	socketFD, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("create socket to configure interface lo: %w", err)
	}
	defer closeFDs(socketFD)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return os.NewSyscallError("set IFF_UP on interface lo", unix.IoctlIfreq(socketFD, unix.SIOCSIFFLAGS, request))
}
