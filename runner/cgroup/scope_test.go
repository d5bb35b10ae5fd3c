package cgroup

import (
	"bufio"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"

	"github.com/glovebox/glovebox/internal/testutil"
)

const (
	sessionScope = "user.slice/user-1000.slice/session-3.scope"
	userService  = "user.slice/user-1000.slice/user@1000.service/app.slice/terminal.service"
	// commonProperties are the properties of every scope, as formatProperties prints them.
	commonProperties = `PIDs=@au [42] Delegate=true CollectMode="inactive-or-failed"`
)

func formatProperties(properties []systemd.Property) string {
	var entries []string
	for _, property := range properties {
		entries = append(entries, property.Name+"="+property.Value.String())
	}
	return strings.Join(entries, " ")
}

func TestBuildScopeProperties_FollowsCurrentUnit(t *testing.T) {
	for name, test := range map[string]struct {
		dir      string
		uid      int
		expected string
	}{
		"user in a session":      {sessionScope, 1000, ""},
		"root in a session":      {sessionScope, 0, ` Slice="user-1000.slice"`},
		"user in a user service": {userService, 1000, ` BindsTo=["terminal.service"] Slice="app.slice"`},
		"root in a service":      {"system.slice/ci.service", 0, ` BindsTo=["ci.service"] Slice="system.slice"`},
		"root in init.scope":     {"init.scope", 0, ""},
	} {
		t.Run(name, func(t *testing.T) {
			properties, err := buildScopeProperties(unifiedMount+"/"+test.dir, 42, test.uid)
			testutil.RequireNoError(t, err)
			testutil.AssertEqual(t, formatProperties(properties), commonProperties+test.expected)
		})
	}
}

func TestBuildScopeProperties_RejectsUnitOfOtherManager(t *testing.T) {
	for dir, uid := range map[string]int{userService: 0, "system.slice/ci.service": 1000, "kubepods/pod1": 0} {
		_, err := buildScopeProperties(unifiedMount+"/"+dir, 42, uid)
		testutil.AssertErrorContains(t, err, dir, "is not a systemd scope or service")
	}
}

// fakeManager implements the D-Bus method StartTransientUnit, and sends each call's arguments on itself.
type fakeManager chan string

func (m fakeManager) StartTransientUnit(
	name, mode string, properties []systemd.Property, _ []systemd.PropertyCollection,
) (dbus.ObjectPath, *dbus.Error) {
	m <- name + " " + mode + " " + formatProperties(properties)
	return "/org/freedesktop/systemd1/job/1", nil
}

// startFakeManager starts a private bus with a fakeManager, and returns the bus's socket path.
func startFakeManager(t *testing.T) (fakeManager, string) {
	t.Helper()
	daemonPath, err := exec.LookPath("dbus-daemon")
	testutil.RequirePrerequisite(t, "dbus-daemon", err)
	socketPath := filepath.Join(t.TempDir(), "bus")
	daemon := exec.CommandContext(t.Context(), daemonPath,
		"--session", "--nofork", "--print-address", "--address=unix:path="+socketPath)
	stdout := testutil.Must(daemon.StdoutPipe())
	testutil.RequireNoError(t, daemon.Start())
	t.Cleanup(func() { _ = daemon.Wait() })
	address, err := bufio.NewReader(stdout).ReadString('\n')
	testutil.RequireNoError(t, err)

	conn := testutil.Must(dbus.Connect(strings.TrimSpace(address)))
	t.Cleanup(func() { _ = conn.Close() })
	manager := make(fakeManager, 1)
	testutil.RequireNoError(t, conn.Export(manager, "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager"))
	testutil.Must(conn.RequestName("org.freedesktop.systemd1", dbus.NameFlagDoNotQueue))
	return manager, socketPath
}

func TestStartScope_SelectsBusByUID(t *testing.T) {
	manager, socketPath := startFakeManager(t)
	missingAddress := "unix:path=" + filepath.Join(t.TempDir(), "missing")
	for name, test := range map[string]struct {
		uid                                       int
		systemAddress, sessionAddress, runtimeDir string
	}{
		"root":                      {0, "unix:path=" + socketPath, missingAddress, ""},
		"user with session address": {1000, missingAddress, "unix:path=" + socketPath, t.TempDir()},
		"user with XDG_RUNTIME_DIR": {1000, missingAddress, "", filepath.Dir(socketPath)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("DBUS_SYSTEM_BUS_ADDRESS", test.systemAddress)
			t.Setenv("DBUS_SESSION_BUS_ADDRESS", test.sessionAddress)
			t.Setenv("XDG_RUNTIME_DIR", test.runtimeDir)
			properties := testutil.Must(buildScopeProperties(unifiedMount+"/init.scope", 42, test.uid))
			testutil.RequireNoError(t, startScope(t.Context(), test.uid, properties))
			testutil.AssertContains(t, testutil.Receive(t, manager), "glovebox-", ".scope fail "+commonProperties)
		})
	}
}

func TestStartScope_FailsWithoutUserBus(t *testing.T) {
	t.Setenv("DBUS_SYSTEM_BUS_ADDRESS", "unix:path="+filepath.Join(t.TempDir(), "missing"))
	t.Setenv("DBUS_SESSION_BUS_ADDRESS", "")
	t.Setenv("XDG_RUNTIME_DIR", "")
	testutil.AssertErrorContains(t, startScope(t.Context(), 1000, nil), "XDG_RUNTIME_DIR")
}
