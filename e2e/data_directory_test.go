//go:build linux

package e2e

import (
	"path/filepath"
	"syscall"
	"testing"

	"github.com/glovebox/glovebox/internal/testutil"
)

func TestDataDirectory_CommandsWorkWithAndWithoutServer(t *testing.T) {
	engineName := selectFirstEngine(t)
	dataDirectory := filepath.Join(t.TempDir(), "data")
	serveArgs := []string{
		"serve", "--data", dataDirectory, "--engine", engineName, "--profiles", "bash,python", "--slots", "4",
		"--metrics", "off",
	}
	environment := []string{"GLOVEBOX_DATA=" + dataDirectory}
	g := startGateway(t, append(serveArgs, "--prefix", "team")...)
	runAdminCommand(t, "", "keys", "create", "--data", dataDirectory, "--user", "ann")
	t.Run("running", func(t *testing.T) { runCLIScripts(t, environment, "queue") })
	g.stopWithSignal(syscall.SIGTERM)
	t.Run("stopped", func(t *testing.T) { runCLIScripts(t, environment, "stopped_server") })

	startGateway(t, serveArgs...)
	testutil.AssertEqual(t, runAdminCommand(t, "", "result", "--data", dataDirectory, "deferred"), "done")
}
