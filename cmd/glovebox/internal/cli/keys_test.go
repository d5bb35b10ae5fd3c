package cli

import (
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/internal/natsserver/natstest"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/queue"
)

// startNATSServer starts a JetStream server on loopback and returns its URL.
func startNATSServer(t *testing.T) string {
	t.Helper()
	options := &server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir()}
	return natstest.StartServer(t, options).ClientURL()
}

func TestKeysCreate_ValidatesRolesAndTasks(t *testing.T) {
	natsURL := startNATSServer(t)
	configFile := testutil.WriteTempFile(t, "gateway.yaml", "roles:\n  intern: [code:run]")
	// An empty expectedMessage means that the key must be the only output.
	assertCreate := func(expectedExitCode int, expectedMessage string, flags ...string) {
		t.Helper()
		args := append([]string{"keys", "create", "--nats", natsURL, "--user", "me"}, flags...)
		output, exitCode := runCommandLine(t, args...)
		if exitCode != expectedExitCode {
			t.Errorf("%q: expected exit code %d, got %d with output %q", flags, expectedExitCode, exitCode, output)
		}
		testutil.AssertContains(t, output, expectedMessage)
		if expectKey := expectedExitCode == 0; strings.Contains(output, "gbx_") != expectKey {
			t.Errorf("%q: expected key in output to be %t, got output %q", flags, expectKey, output)
		}
		if expectedMessage == "" && strings.Count(output, "\n") != 1 {
			t.Errorf("%q: expected one line of output, got %q", flags, output)
		}
	}
	assertCreate(0, "")
	assertCreate(0, "no gateway has started", "--role", "analyst")
	assertCreate(exitInvalid, `"analyst" is not one of ["intern"]`, "--role", "analyst", "--config", configFile)

	client := testutil.Must(queue.Connect(t.Context(), queue.Config{URL: natsURL}))
	defer client.Close()
	startedGateway := testutil.Must(gateway.New(t.Context(), client.Conn(), gateway.Config{
		Roles: map[string][]string{"analyst": nil, "manager": nil},
		Tasks: map[string][]string{"charts": nil},
	}))
	testutil.RequireNoError(t, startedGateway.Close(t.Context()))

	assertCreate(0, "", "--role", "analyst", "--task", "charts")
	assertCreate(0, "", "--role", "intern", "--config", configFile)
	assertCreate(exitInvalid, `"anlayst" is not one of ["analyst" "manager"]`, "--role", "manager,anlayst")
	assertCreate(exitInvalid, `role "user"`)
	assertCreate(exitInvalid, `task "chart"`, "--role", "manager", "--task", "chart")

	output, exitCode := runCommandLine(t, "keys", "revoke-role", "managr", "--nats", natsURL, "--user", "me")
	testutil.AssertEqual(t, exitCode, 0)
	testutil.AssertContains(t, output, "not one of")
}
