package storage

import (
	"fmt"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/glovebox/glovebox/internal/jobstore"
	"github.com/glovebox/glovebox/internal/natsutil"
	"github.com/glovebox/glovebox/internal/testutil"
)

const testLimitBytes = 20_000_000

var bulkSubjects = []string{
	"$O.GLOVEBOX_OUTPUTS.C.", "$O.GLOVEBOX_INPUTS.C.", "$O.GLOVEBOX_GATEWAY_BLOBS.C.",
	"glovebox.results.", "glovebox.jobs.python.", "glovebox.gateway.calls.", "glovebox.gateway.approvals.",
}

func formatAccount(limits string) string {
	return fmt.Sprintf("no_auth_user: u\naccounts { A: { jetstream: {%s}, users: [{user: u, password: p}] } }", limits)
}

// openDeployment opens the queue's and the gateway's streams.
func openDeployment(t *testing.T, conn *nats.Conn) *Backend {
	t.Helper()
	testutil.Must(jobstore.Open(t.Context(), conn, jobstore.Settings{}, nil))
	b := openStreams(t, conn, 0)
	testutil.Must(b.OpenBlobStore(t.Context(), day))
	return b
}

// publishUntilFull stores messages of size bytes under subjectPrefix, and returns their number.
func publishUntilFull(t *testing.T, b *Backend, subjectPrefix string, size int) (storedCount int) {
	t.Helper()
	for ; ; storedCount++ {
		msg := &nats.Msg{Subject: fmt.Sprint(subjectPrefix, size, "-", storedCount), Data: make([]byte, size)}
		if _, err := b.client.PublishMessage(t.Context(), msg); natsutil.IsFull(err) {
			return storedCount
		} else if err != nil {
			t.Fatalf("expected a storage limit error on %s, got %v", msg.Subject, err)
		}
	}
}

func TestReserveOperatorStorage_KeepsRoomForKeysAndAudit(t *testing.T) {
	accountLimit := fmt.Sprint("max_file: ", testLimitBytes)
	for name, test := range map[string]struct {
		serverSettings, account string
		// The gateway's own audit records have room only if the bulk streams are limited.
		limitsStreams bool
		expectedLimit int64
	}{
		"server limit":       {accountLimit, "", false, testLimitBytes},
		"account limit":      {"", formatAccount(accountLimit), true, testLimitBytes / 5},
		"max_bytes required": {"", formatAccount(accountLimit + ", max_bytes_required: true"), true, testLimitBytes / 5},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			conn := connect(t, startServer(t, test.serverSettings, test.account))
			b := openDeployment(t, conn)
			testutil.RequireNoError(t, b.ReserveOperatorStorage(t.Context()))
			if actual := testutil.Must(b.GetStorageLimit(t.Context())); actual > test.expectedLimit ||
				actual < test.expectedLimit/10*9 {
				t.Errorf("expected a storage limit near %d, got %d", test.expectedLimit, actual)
			}
			testutil.RequireNoError(t, b.probeStorage(t.Context()))
			for _, subjectPrefix := range bulkSubjects {
				publishUntilFull(t, b, subjectPrefix, 100_000)
				publishUntilFull(t, b, subjectPrefix, 3000)
			}
			if b.probeStorage(t.Context()) == nil {
				t.Error("expected a failed probe, got nil")
			}
			auditRecord := &nats.Msg{Subject: "glovebox.gateway.audit.tenant.user", Data: make([]byte, 4000)}
			_, err := b.client.PublishMessage(t.Context(), auditRecord)
			testutil.AssertEqual(t, err == nil, test.limitsStreams)

			operator := testutil.Must(NewBackend(conn, Config{}))
			for _, msg := range []*nats.Msg{{Subject: "glovebox.gateway.users.u", Data: make([]byte, 4000)}, auditRecord} {
				_, err := operator.client.PublishMessage(t.Context(), msg)
				testutil.RequireNoError(t, err)
			}
			testutil.RequireNoError(t, openDeployment(t, conn).ReserveOperatorStorage(t.Context()))
		})
	}
}

func TestReserveOperatorStorage_DeletesNoStoredMessage(t *testing.T) {
	b := openDeployment(t, connect(t, startServer(t, "", formatAccount(fmt.Sprint("max_file: ", testLimitBytes)))))
	const messageCount = 30 // They take more than the share of the calls stream.
	for i := range messageCount {
		msg := &nats.Msg{Subject: fmt.Sprint("glovebox.gateway.calls.", i), Data: make([]byte, 100_000)}
		testutil.Must(b.client.PublishMessage(t.Context(), msg))
	}
	testutil.RequireNoError(t, b.ReserveOperatorStorage(t.Context()))
	calls := testutil.Must(b.client.FindStream(t.Context(), "GLOVEBOX_GATEWAY_CALLS")).CachedInfo()
	testutil.AssertEqual(t, calls.State.Msgs, messageCount)
	testutil.AssertEqual(t, calls.Config.MaxBytes > int64(calls.State.Bytes), true)
}

func TestCheckWritable_ReusesProbe(t *testing.T) {
	conn := connect(t, startServer(t, "", ""))
	b := openDeployment(t, conn)
	testutil.RequireNoError(t, b.CheckWritable(t.Context()))
	b.health.lastResult.Load().expiry = b.health.lastResult.Load().expiry.Add(day)
	sentCount := conn.Stats().OutMsgs
	testutil.RequireNoError(t, b.CheckWritable(t.Context()))
	testutil.AssertEqual(t, conn.Stats().OutMsgs, sentCount)
}
