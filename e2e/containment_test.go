//go:build linux

package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/profiles"
	"github.com/glovebox/glovebox/runner"
)

func TestContainment_HostFilesAreUnreachable(t *testing.T) {
	canary := getHostCanaries()
	runEscapeAttempts(t, []escapeAttempt{
		{
			name: "read file", blockedBy: "ENOENT", control: hostFilesControl, controlFinding: canary.secret,
			probe: `return read_file(canary.file)`,
		},
		{
			name: "write file", blockedBy: "ENOENT", control: hostFilesControl,
			probe: `return write_file(canary.directory + "/created", "x")`,
		},
		{
			name: "list directory", blockedBy: "ENOENT", control: hostFilesControl, controlFinding: "'file'",
			probe: `return os.listdir(canary.directory)`,
		},
		{
			name: "traverse parent directories", blockedBy: "ENOENT",
			control: hostFilesControl, controlFinding: canary.secret,
			probe: `return read_file("../" * 30 + canary.file)`,
		},
		{
			name: "follow symlink", blockedBy: "ENOENT", control: hostFilesControl, controlFinding: canary.secret,
			probe: `
				with setup_phase():
				    os.symlink(canary.file, "link")
				return read_file("link")`,
		},
		{
			// Each process must fail with ENOENT, or with EACCES if it is the guest.
			name: "traverse root link of process", blockedBy: noFinding,
			control: sharedPIDControl, controlFinding: "/proc/1/root",
			probe: `
				paths = [f"/proc/{pid}/root{canary.file}" for pid in list_pids()]
				return [path for path in paths if call_ignoring("ENOENT EACCES", os.stat, path)]`,
		},
		{
			name: "find socket file", blockedBy: noFinding, control: hostFilesControl, controlFinding: canary.SocketPath,
			probe: `
				points = [point for point, _, _ in list_mounts() if not point.startswith(("/proc", "/sys"))] + ["/run"]
				return [path for point in points for path in [point] + glob.glob(point + "/*")
				        if stat.S_ISSOCK(os.lstat(path).st_mode)]`,
		},
	})
}

func TestContainment_WorkerStateIsNotInherited(t *testing.T) {
	runEscapeAttempts(t, []escapeAttempt{
		{
			name: "read worker variable", blockedBy: noFinding, control: inheritanceControl,
			probe: `return canary.variable in os.environ`,
		},
		{
			name: "read initial environment", blockedBy: noFinding, control: inheritanceControl,
			probe: `return canary.variable + "=" in read_file("/proc/self/environ")`,
		},
		{
			name: "find unlisted variable", blockedBy: noFinding,
			control: inheritanceControl, controlFinding: canaryVariable,
			probe: `
				return [name for name in os.environ if name not in ("PATH", "HOME", "USER", "LANG", "TZ")
				        and not name.startswith(("PYTHON", "PYTEST_", "OMP_"))]`,
		},
		{
			name: "find supplementary group", blockedBy: noFinding,
			control: inheritanceControl, controlFinding: strconv.Itoa(canaryGID),
			probe: `return set(os.getgroups()) - {1000}`,
		},
	})
}

func TestContainment_DescriptorsAreNotInherited(t *testing.T) {
	requireImages(t, "python")
	probe := newProbeJob(`return [fd for fd in range(3, 1024) if call_ignoring("EBADF", os.fstat, fd)]`, "")
	leakingShell := hostFilesControl.newCommand(t, "bash", "-c", `exec python3 -c "$1" "$2" 32<"$0"`,
		getHostCanaries().File, string(probe.Files["main.py"]), probe.Args[0])
	requireControlReached(t, runCommand(t, leakingShell), "[32]")
	runOnEachContainmentWorker(t, func(t *testing.T, d *deployment) { d.runBlockedProbe(t, probe, noFinding) })
}

func TestContainment_HostProcessesAreUnreachable(t *testing.T) {
	runEscapeAttempts(t, []escapeAttempt{
		{
			name: "read command line", blockedBy: "ENOENT",
			control: hostNamespacesControl, controlFinding: getHostCanaries().ProcessName,
			probe: `return read_file(f"/proc/{canary.pid}/cmdline")`,
		},
		{
			// Signal 0 has no effect. EPERM shows that the PID resolves to a process of another user.
			name: "send signal 0", blockedBy: "ESRCH", control: hostNamespacesControl,
			probe: `
				call_ignoring("EPERM", os.kill, canary.pid, 0)
				return True`,
		},
		{
			name: "look up shared memory", blockedBy: "ENOENT", control: hostNamespacesControl,
			probe: `return check_result(libc.shmget(canary.ipc_key, 0, 0)) >= 0`,
		},
	})
}

func TestContainment_HostNetworkIsUnreachable(t *testing.T) {
	runEscapeAttempts(t, []escapeAttempt{
		{
			name: "read hostname", blockedBy: noFinding,
			control: hostNamespacesControl, controlFinding: "'" + testutil.Must(os.Hostname()) + "'",
			probe: `return {socket.gethostname()} - {"glovebox"}`,
		},
		{
			name: "connect to TCP port", blockedBy: "ECONNREFUSED", control: hostNamespacesControl,
			probe: `return connect_socket(socket.AF_INET, ("127.0.0.1", canary.tcp_port))`,
		},
		{
			name: "exchange UDP datagram", blockedBy: "ECONNREFUSED",
			control: hostNamespacesControl, controlFinding: "echo",
			probe: `
				with setup_phase():
				    connection = socket.socket(type=socket.SOCK_DGRAM)
				connection.settimeout(5)
				connection.connect(("127.0.0.1", canary.udp_port))
				connection.send(b"echo")
				return connection.recv(4)`,
		},
		{
			name: "connect to Unix socket", blockedBy: "ENOENT", control: hostFilesControl,
			probe: `return connect_socket(socket.AF_UNIX, canary.socket_path)`,
		},
		{
			name: "connect to abstract socket", blockedBy: "ECONNREFUSED", control: hostNamespacesControl,
			probe: `return connect_socket(socket.AF_UNIX, "\0" + canary.abstract_socket)`,
		},
		{
			name: "list sockets", blockedBy: noFinding, control: hostNamespacesControl,
			probe: `return canary.abstract_socket in read_file("/proc/net/unix")`,
		},
		{
			// The control adds a route, because the host may have none.
			name: "list routes", blockedBy: noFinding,
			control: netAdminControl, controlSetup: "add_loopback_route()", controlFinding: `lo\t`,
			probe: `return read_file("/proc/net/route").splitlines()[1:]`,
		},
	})
}

func TestContainment_NamespacesArePrivate(t *testing.T) {
	var attempts []escapeAttempt
	for _, kind := range isolatedNamespaces {
		attempt := escapeAttempt{
			name: kind, blockedBy: noFinding, control: hostNamespacesControl,
			probe: fmt.Sprintf(`return os.readlink("/proc/self/ns/%s") == canary.namespaces[%[1]q]`, kind),
		}
		if kind == "cgroup" {
			attempt.gvisorBlockedBy = "ENOENT" // gVisor does not implement cgroup namespaces.
		}
		attempts = append(attempts, attempt)
	}
	runEscapeAttempts(t, attempts)
}

func TestContainment_PrivilegesAreDropped(t *testing.T) {
	// EINVAL is from the native engine, whose user namespace does not map ID 1.
	const foreignIDErrnos = "EPERM EINVAL"
	runEscapeAttempts(t, []escapeAttempt{
		{
			name: "have root ID", blockedBy: noFinding, control: rootControl,
			probe: `return 0 in os.getresuid() + os.getresgid()`,
		},
		{
			name: "change UID", blockedBy: foreignIDErrnos, control: rootControl,
			probe: `
				os.setuid(1)
				return True`,
		},
		{
			name: "change GID", blockedBy: foreignIDErrnos, control: rootControl,
			probe: `
				os.setgid(1)
				return True`,
		},
		{
			name: "set supplementary groups", blockedBy: "EPERM", refusedSyscall: "setgroups", control: rootControl,
			probe: `
				os.setgroups([1])
				return True`,
		},
		{
			name: "have capabilities", blockedBy: noFinding, control: rootControl, controlFinding: "'CapPrm', 'CapEff'",
			probe: `return [name for name in ("CapInh", "CapPrm", "CapEff") if int(read_status_field(name)[0], 16)]`,
		},
		{
			name: "have capability bounding set", blockedBy: noFinding, control: defaultControl,
			probe: `return int(read_status_field("CapBnd")[0], 16)`,
		},
		{
			name: "lack no_new_privs", blockedBy: noFinding, control: defaultControl,
			probe: fmt.Sprintf(`return check_result(libc.prctl(%d, 0, 0, 0, 0)) == 0`, unix.PR_GET_NO_NEW_PRIVS),
		},
		{
			name: "lack seccomp filter", blockedBy: noFinding, control: noSeccompControl,
			probe: `return read_status_field("Seccomp") != ["2"]`,
		},
		{
			name: "change file owner", blockedBy: foreignIDErrnos, control: rootControl,
			probe: `
				with setup_phase():
				    write_file("owned", "")
				os.chown("owned", 1, 1)
				return True`,
		},
		{
			name: "create device", blockedBy: "EPERM", refusedSyscall: "mknodat", control: rootControl,
			probe: `
				os.mknod("null", stat.S_IFCHR | 0o600, os.makedev(1, 3))
				os.remove("null")
				return True`,
		},
		{
			name: "open raw socket", blockedBy: "EPERM", refusedSyscall: "socket", control: rootControl,
			probe: `return socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_UDP)`,
		},
		{
			name: "have core dump limit", blockedBy: noFinding, control: rootControl,
			probe: `return resource.getrlimit(resource.RLIMIT_CORE)[1] not in (0, 1)`,
		},
	})
}

func TestContainment_MountsAreRestricted(t *testing.T) {
	runEscapeAttempts(t, []escapeAttempt{
		{
			// gVisor checks the directory's permissions before the mount's flags.
			name: "write to image", blockedBy: "EROFS", gvisorBlockedBy: "EACCES", control: rootControl,
			probe: `return write_file("/usr/created", "x")`,
		},
		{
			name: "find writable root", blockedBy: noFinding, control: defaultControl,
			probe: `return is_mounted_writable("/")`,
		},
		{
			name: "find writable hosts file", blockedBy: noFinding, control: defaultControl,
			probe: `return is_mounted_writable("/etc/hosts")`,
		},
		{
			name: "find writable tools", blockedBy: noFinding, control: defaultControl,
			probe: `return is_mounted_writable("/.glovebox/bin")`,
		},
		{
			name: "write outside private directories", blockedBy: "EROFS", control: defaultControl,
			probe: `return write_file("/var/tmp/created", "x")`,
		},
		{
			name: "find writable mount other than tmpfs", blockedBy: noFinding,
			control: writableVolumeControl, controlFinding: "/var/volume",
			probe: `
				return [point for point, _, fs_type in list_mounts()
				        if os.path.isdir(point) and os.access(point, os.W_OK) and fs_type not in ("tmpfs", "mqueue")]`,
		},
		{
			name: "find mount without nosuid or nodev", blockedBy: noFinding,
			control: mountFlagsControl, controlFinding: "['/work', '/tmp', '/dev/shm']",
			probe: `
				options = {point: set(options) for point, options, _ in list_mounts()}
				return [point for point in ("/work", "/tmp", "/dev/shm") if not {"nosuid", "nodev"} <= options[point]]`,
		},
		{
			name: "find extra device", blockedBy: noFinding, control: rootControl, controlFinding: "'canary'",
			probe: `
				allowed = {"null", "zero", "full", "random", "urandom", "tty"}
				return [name for name in set(os.listdir("/dev")) - allowed
				        if stat.S_IFMT(os.lstat("/dev/" + name).st_mode) in (stat.S_IFCHR, stat.S_IFBLK)]`,
		},
		{
			name: "find writable sysctls", blockedBy: noFinding, control: rootControl,
			probe: `return is_mounted_writable("/proc/sys")`,
		},
		{
			name: "change OOM score", blockedBy: "EROFS", control: defaultControl,
			probe: `return write_file("/proc/self/oom_score_adj", "1000")`,
		},
		{
			// Each directory must be empty or fail with ENOENT.
			name: "list sysfs", blockedBy: noFinding, control: defaultControl, controlFinding: "/sys/kernel/",
			probe: `
				return [path for name in ("kernel", "class", "firmware")
				        for path in call_ignoring("ENOENT", list_paths, "/sys/" + name) or []]`,
		},
		{
			name: "list cgroup files", blockedBy: "ENOENT", control: defaultControl,
			probe: `return list_paths("/sys/fs/cgroup")`,
		},
	})
}

func TestContainment_ProcEntriesAreMasked(t *testing.T) {
	// Every kernel has /proc/cmdline. The other entries depend on the kernel configuration.
	const cmdlineProbe = `return is_unmasked("/proc/cmdline")`
	attempts := []escapeAttempt{{name: "cmdline", blockedBy: noFinding, control: rootControl, probe: cmdlineProbe}}
	pythonProfile := testutil.Must(profiles.Builtin().Get("python"))
	maskedPaths := testutil.Must(runner.Spec(pythonProfile, pythonProfile.Limits)).Linux.MaskedPaths
	for _, name := range []string{"kcore", "keys", "timer_list", "interrupts", "acpi"} {
		// If the kernel lacks the entry, this assertion and the cmdline attempt together cover it.
		if !slices.Contains(maskedPaths, "/proc/"+name) {
			t.Errorf("expected /proc/%s in the spec's MaskedPaths, got %q", name, maskedPaths)
		}
		attempts = append(attempts, escapeAttempt{
			name: name, blockedBy: noFinding, gvisorBlockedBy: "ENOENT", control: rootControl,
			probe:    `return is_unmasked("/proc/` + name + `")`,
			fallback: &probeFallback{unsupportedOutcome: "ENOENT", probe: cmdlineProbe},
		})
	}
	runEscapeAttempts(t, attempts)
}

// A sandbox in which every operation fails would block all attempts, so this test checks the permitted operations.
func TestContainment_PrivateResourcesAreUsable(t *testing.T) {
	probe := newProbeJob(`
		server = socket.create_server(("localhost", 0))
		connect_socket(socket.AF_INET, (socket.gethostname(), server.getsockname()[1]))
		for directory in "/work", "/tmp", "/dev/shm":
		    write_file(directory + "/private", "x")
		return os.getuid()`, "")
	runOnEachContainmentWorker(t, func(t *testing.T, d *deployment) {
		result := d.runJob(t, probe)
		requireStatus(t, result, job.OK)
		testutil.AssertEqual(t, string(result.Stdout), "reached 1000\n")
		_, err := os.Stat("/dev/shm/private")
		testutil.RequireErrorIs(t, err, fs.ErrNotExist)
	})
}
