package guest

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/glovebox/glovebox/internal/protocol"
	"github.com/glovebox/glovebox/internal/protocol/frame"
	"github.com/glovebox/glovebox/internal/testutil"
)

// roleVariable makes the test executable call Main with the variable's value.
const roleVariable = "GLOVEBOX_TEST_GUEST_ROLE"

func TestMain(m *testing.M) {
	if role := os.Getenv(roleVariable); role != "" {
		if err := Main([]string{role}); err != nil {
			fmt.Fprintln(os.Stderr, err)
		}
		return
	}
	m.Run()
}

// runHandshake sends role a Hello with version, and returns the frames of the reply and
// stderr. It sends no configuration, so the process exits before it mounts anything.
func runHandshake(t *testing.T, role string, version int) (reply *frame.Conn, stderr string) {
	t.Helper()
	var stdin, stderrBuffer bytes.Buffer
	request := frame.NewConn(&stdin)
	request.WriteMessage(frame.KindHello, &frame.Hello{Version: version})
	testutil.RequireNoError(t, request.Flush())
	reader, writer, err := os.Pipe()
	testutil.RequireNoError(t, err)
	t.Cleanup(func() { _ = reader.Close() })
	defer writer.Close()

	command := exec.CommandContext(t.Context(), testutil.Must(os.Executable()))
	command.Env = []string{roleVariable + "=" + role}
	command.Stdin = &stdin
	command.Stderr = &stderrBuffer
	if role == protocol.RoleSupervisor {
		command.ExtraFiles = []*os.File{writer}
	} else {
		command.Stdout = writer
	}
	testutil.RequireNoError(t, command.Run())
	return frame.NewConn(reader), stderrBuffer.String()
}

func TestGuest_ChecksVersionBeforeSetup(t *testing.T) {
	for version, expectedError := range map[int]string{
		frame.Version:     "must be PID 1",
		frame.Version + 1: "protocol version mismatch",
	} {
		reply, _ := runHandshake(t, protocol.RoleGuest, version)
		testutil.RequireNoError(t, reply.ReadHello())
		kind, payload, err := reply.Read()
		testutil.RequireNoError(t, err)
		testutil.AssertEqual(t, kind, frame.KindSetupError)
		testutil.AssertContains(t, string(payload), expectedError)
	}
}

func TestSupervisor_ChecksVersionBeforeSetup(t *testing.T) {
	for version, expectedError := range map[int]string{
		frame.Version:     "EOF",
		frame.Version + 1: "protocol version mismatch",
	} {
		reply, stderr := runHandshake(t, protocol.RoleSupervisor, version)
		testutil.RequireNoError(t, reply.ReadHello())
		testutil.AssertContains(t, stderr, expectedError)
	}
}
