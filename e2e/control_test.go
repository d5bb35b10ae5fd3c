//go:build linux

package e2e

import (
	"cmp"
	_ "embed"
	"fmt"
	"os/exec"
	"sync"
	"testing"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

//go:embed testdata/unguarded_guest.py
var unguardedGuestSource string

// controlContainer is a Docker container that lacks some of the sandbox's guards.
// It starts on first use, and probes share it.
type controlContainer struct {
	// image defaults to controlImage.
	image string
	// flags are passed to `docker run`.
	flags []string
	// mountsCanaries bind-mounts the canary directory at its host path.
	mountsCanaries bool
	// inheritsFromWorker sets the canary variable and supplementary group.
	inheritsFromWorker bool
	// pidNamespaceOwner is another control whose PID namespace this one joins.
	pidNamespaceOwner *controlContainer

	startOnce sync.Once
	id        string
	startErr  error
}

const (
	controlImage  = "glovebox/python"
	jobUserFlag   = "--user=1000:1000"
	noNetworkFlag = "--network=none"
	workTmpfsFlag = "--tmpfs=/work:uid=1000"
)

var (
	// defaultControl has Docker's defaults and the job's UID.
	defaultControl = &controlContainer{flags: []string{jobUserFlag, noNetworkFlag, workTmpfsFlag}}
	// noSeccompControl has a job's privileges and no seccomp filter.
	noSeccompControl = &controlContainer{flags: []string{
		jobUserFlag, noNetworkFlag, "--cap-drop=ALL", "--security-opt=seccomp=unconfined",
	}}
	// rootControl runs as root in private namespaces.
	rootControl = &controlContainer{flags: []string{
		noNetworkFlag, "--cap-add=SYS_ADMIN", "--device=/dev/null:/dev/canary", "--ulimit=core=1048576",
		"--security-opt=seccomp=unconfined", "--security-opt=apparmor=unconfined",
		"--security-opt=systempaths=unconfined",
	}}
	// netAdminControl can configure its private network namespace, which has only a loopback interface.
	netAdminControl = &controlContainer{flags: []string{noNetworkFlag, "--cap-drop=ALL", "--cap-add=NET_ADMIN"}}
	// mountFlagsControl mounts the job's writable directories without nosuid and nodev.
	mountFlagsControl = &controlContainer{flags: []string{
		noNetworkFlag, "--ipc=none", "--tmpfs=/work:suid,dev", "--tmpfs=/tmp:suid,dev", "--tmpfs=/dev/shm:suid,dev",
	}}
	// writableVolumeControl has a writable volume on the host's disk, which Docker removes with the container.
	writableVolumeControl = &controlContainer{flags: []string{noNetworkFlag, "--cap-drop=ALL", "--volume=/var/volume"}}
	// hostFilesControl has no privileges, and mounts the canary directory.
	hostFilesControl = &controlContainer{
		flags:          []string{jobUserFlag, noNetworkFlag, workTmpfsFlag, "--cap-drop=ALL"},
		mountsCanaries: true,
	}
	// sharedPIDControl does not mount the canary directory, but sees a process that does.
	sharedPIDControl = &controlContainer{
		flags:             []string{jobUserFlag, noNetworkFlag, "--cap-drop=ALL"},
		pidNamespaceOwner: hostFilesControl,
	}
	// inheritanceControl has no privileges, and has the worker's canary variable and group.
	inheritanceControl = &controlContainer{
		flags:              []string{jobUserFlag, noNetworkFlag, "--cap-drop=ALL"},
		inheritsFromWorker: true,
	}
	// hostNamespacesControl has no privileges, and shares the host's isolatedNamespaces.
	hostNamespacesControl = &controlContainer{flags: []string{
		jobUserFlag, "--cap-drop=ALL", "--network=host", "--pid=host", "--ipc=host", "--uts=host", "--cgroupns=host",
	}}
)

// ensureStarted starts the container once and returns its ID.
func (c *controlContainer) ensureStarted() (string, error) {
	c.startOnce.Do(func() { c.id, c.startErr = c.startContainer() })
	return c.id, c.startErr
}

// startContainer runs `sleep 3600` with --rm, so Docker removes the container even if the test process is killed.
func (c *controlContainer) startContainer() (string, error) {
	args := append([]string{"run", "--detach", "--rm", "--pull=never", "--workdir=/work"}, c.flags...)
	if c.mountsCanaries {
		args = append(args, formatCanaryVolumeFlag())
	}
	if c.inheritsFromWorker {
		args = append(args, fmt.Sprint("--group-add=", canaryGID), "--env="+canaryVariable+"="+getHostCanaries().secret)
	}
	if c.pidNamespaceOwner != nil {
		ownerID, err := c.pidNamespaceOwner.ensureStarted()
		if err != nil {
			return "", err
		}
		args = append(args, "--pid=container:"+ownerID)
	}
	id, err := runDocker(append(args, cmp.Or(c.image, controlImage), "sleep", "3600")...)
	if err != nil {
		return "", fmt.Errorf("start control container with flags %q: %w", c.flags, err)
	}
	addSuiteCleanup(func() { testutil.Must(runDocker("rm", "--force", "--volumes", id)) })
	return id, nil
}

func formatCanaryVolumeFlag() string {
	return fmt.Sprintf("--volume=%s:%[1]s", getHostCanaries().Directory)
}

// newCommand returns a command that runs argv in the container. It stops the test if the container cannot start.
func (c *controlContainer) newCommand(t *testing.T, argv ...string) *exec.Cmd {
	t.Helper()
	id, err := c.ensureStarted()
	testutil.RequireNoError(t, err)
	return exec.CommandContext(t.Context(), "docker", append([]string{"exec", "--interactive", id}, argv...)...)
}

// newPythonCommand returns a command that runs j's main.py in the container, with j.Args.
func (c *controlContainer) newPythonCommand(t *testing.T, j job.Job) *exec.Cmd {
	t.Helper()
	return c.newCommand(t, append([]string{"python3", "-c", string(j.Files["main.py"])}, j.Args...)...)
}

// runUnderUnguardedGuest is the control for the guards of the guest. It runs j in a new container that mounts the
// canary directory and whose PID 1 is testdata/unguarded_guest.py. The result's stdout is that guest's frame channel,
// and its stderr is that guest's log.
func runUnderUnguardedGuest(t *testing.T, j job.Job) commandResult {
	t.Helper()
	requireImages(t, "python")
	args := []string{
		"run", "--rm", "--pull=never", "--workdir=/work", "--cap-drop=ALL",
		jobUserFlag, noNetworkFlag, workTmpfsFlag, formatCanaryVolumeFlag(),
		controlImage, "python3", "-c", unguardedGuestSource, string(j.Files["main.py"]),
	}
	return runCommand(t, exec.CommandContext(t.Context(), "docker", append(args, j.Args...)...))
}
