package guest

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/glovebox/glovebox/guest/internal/pid1"
	"github.com/glovebox/glovebox/internal/protocol"
	"github.com/glovebox/glovebox/internal/protocol/frame"
)

// Paths in the supervisor's root, which holds only the inputs of buildRootfs. Each
// container's mount namespace starts as a copy of it, so none contains the host's mounts.
const (
	stagedImage     = "/image"
	stagedTools     = "/tools"
	stagedDev       = "/dev"
	stagedRoot      = "/root"
	stagedEmptyDir  = "/empty"
	stagedEmptyFile = "/empty-file"
	stagedGuest     = stagedTools + protocol.GuestPath
	// stagedInit is the executable of each container's PID 1.
	stagedInit = "/" + protocol.GuestName
	// stagedProc is needed to write ID maps, and the kernel mounts a new procfs
	// only in a namespace that already has one.
	stagedProc = "/processes"
	// stagingDir is where that root is assembled. Mounting over it affects only the supervisor.
	stagingDir = "/sys"
)

var deviceSymlinks = map[string]string{
	"fd": "/proc/self/fd", "stdin": "/proc/self/fd/0", "stdout": "/proc/self/fd/1", "stderr": "/proc/self/fd/2",
	"ptmx": "pts/ptmx",
}

func buildStagingRoot(config frame.SupervisorConfig) error {
	unix.Umask(0o022)
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("make mounts private: %w", err)
	}
	if err := unix.Mount("tmpfs", stagingDir, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=755,size=64m"); err != nil {
		return fmt.Errorf("mount supervisor root at %s: %w", stagingDir, err)
	}
	var errs []error
	for _, dir := range []string{
		stagedImage, stagedTools, stagedDev + "/shm", stagedDev + "/pts", stagedRoot, stagedEmptyDir, stagedProc,
	} {
		errs = append(errs, os.MkdirAll(stagingDir+dir, 0o755))
	}
	for name, target := range deviceSymlinks {
		errs = append(errs, os.Symlink(target, stagingDir+stagedDev+"/"+name))
	}
	for _, device := range config.Devices {
		errs = append(errs, os.WriteFile(stagingDir+device, nil, 0o444), bindReadOnly(device, device))
	}
	errs = append(errs,
		os.WriteFile(stagingDir+stagedEmptyFile, nil, 0o444),
		bindReadOnly(config.ImageDir, stagedImage),
		bindReadOnly(config.ToolsLayerDir, stagedTools),
		pid1.WriteExecutable(stagingDir+stagedInit, stagingDir+stagedGuest),
	)
	if err := errors.Join(errs...); err != nil {
		return err
	}
	err := unix.Mount("proc", stagingDir+stagedProc, "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "")
	if err != nil {
		return fmt.Errorf("mount procfs (the worker's /proc must have no masked paths): %w", err)
	}
	if err := unix.Mount("", stagingDir, "", unix.MS_REMOUNT|readOnlyMountFlags, ""); err != nil {
		return fmt.Errorf("remount supervisor root read-only: %w", err)
	}
	if err := pivotRoot(stagingDir); err != nil {
		return err
	}
	// Test overlay support here, so that the worker can still select another engine.
	if err := mountOverlay(stagedEmptyDir); err != nil {
		return err
	}
	return unix.Unmount(stagedRoot, unix.MNT_DETACH)
}

// bindReadOnly bind-mounts source at target in the staging root. A device remains
// writable, but its timestamps cannot be changed.
func bindReadOnly(source, target string) error {
	err := unix.Mount(source, stagingDir+target, "", unix.MS_BIND, "")
	if err == nil {
		err = unix.MountSetattr(unix.AT_FDCWD, stagingDir+target, 0,
			&unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NOSUID})
	}
	return os.NewSyscallError("bind-mount "+source, err)
}
