package gateway_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/gateway/internal/gatewaytest"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

const secretArgument = "hunter2"

// secretPayments require an approval, and contain secretArgument.
var secretPayments = map[string]string{"inline": formatSecretPayment(1), "blob": formatSecretPayment(1000)}

func formatSecretPayment(repeatCount int) string {
	return fmt.Sprintf(`{"account":"ann","amount":500,"memo":%q}`, strings.Repeat(secretArgument, repeatCount))
}

// isSecretStored reports whether any message of any stream contains secretArgument.
func isSecretStored(t *testing.T, env *gatewaytest.Env) bool {
	t.Helper()
	conn := env.Connect()
	defer conn.Close()
	js := testutil.Must(jetstream.New(conn))
	for info := range js.ListStreams(t.Context()).Info() {
		if info.Config.Name == "GLOVEBOX_GATEWAY_CALLS" {
			continue // The output of the tool pay repeats its arguments.
		}
		stream := testutil.Must(js.Stream(t.Context(), info.Config.Name))
		for sequence := uint64(1); ; {
			message, err := stream.GetMsg(t.Context(), sequence, jetstream.WithGetMsgSubject(">"))
			if errors.Is(err, jetstream.ErrMsgNotFound) {
				break
			}
			testutil.RequireNoError(t, err)
			if bytes.Contains(message.Data, []byte(secretArgument)) {
				return true
			}
			sequence = message.Sequence + 1
		}
	}
	return false
}

func TestApproval_ClosingDeletesArguments(t *testing.T) {
	t.Parallel()
	for storageKind, arguments := range secretPayments {
		for state, closeApproval := range map[string]func(f approvalFixture, id string){
			"used": func(f approvalFixture, id string) {
				f.approveCall(f.approverKey, id, job.OK)
				f.sendPayment("r1", arguments, job.OK)
			},
			"denied": func(f approvalFixture, id string) {
				testutil.Must(f.gateway.Deny(f.t.Context(), f.approverKey, id))
			},
			"withdrawn": func(f approvalFixture, _ string) {
				requireStatus(f.t, f.gateway.Cancel(f.t.Context(), f.requesterKey, "r1"), job.Canceled)
			},
		} {
			t.Run(state+" "+storageKind, func(t *testing.T) {
				f := newApprovalFixture(t)
				id := f.sendPayment("r1", arguments, gateway.NeedsApproval).Approval.ID
				testutil.RequireEqual(t, isSecretStored(t, f.Env), true)
				closeApproval(f, id)
				testutil.AssertEqual(t, isSecretStored(t, f.Env), false)
			})
		}
	}
}

func TestApproval_ExpiryDeletesArgumentsWithoutAnotherCall(t *testing.T) {
	t.Parallel()
	f := newApprovalFixture(t)
	for requestID, arguments := range secretPayments {
		f.sendPayment(requestID, arguments, gateway.NeedsApproval)
	}
	openID := requireStatus(t, f.gateway.Call(t.Context(), f.createKey("acme", "cy", "user"),
		newRequest("pay", "", strings.NewReplacer(secretArgument, "public", "ann", "cy").Replace(secretPayments["blob"]))),
		gateway.NeedsApproval).Approval.ID
	f.Config.ApprovalTTL = time.Second // The interval between sweeps follows it.
	f.StartReplica()
	testutil.RequireNoError(t, f.gateway.ExpireApprovals(t.Context(), annIdentity))
	testutil.WaitUntil(t, "the arguments are deleted", func() bool { return !isSecretStored(t, f.Env) })

	open := testutil.Must(f.gateway.Approval(t.Context(), f.approverKey, openID))
	testutil.AssertContains(t, string(open.Arguments), "public")
}

func TestApproval_FailedCreationDeletesArguments(t *testing.T) {
	t.Parallel()
	f := newApprovalFixture(t)
	replica := f.StartReplicaOn(connectWithInterceptor(t, f.Env, func(_ net.Conn, data []byte) {
		if bytes.Contains(data, []byte(`"state":"pending"`)) {
			data[bytes.Index(data, []byte("approvals."))] = 'X' // No stream has the resulting subject.
		}
	}))
	request := newRequest("pay", "r1", secretPayments["blob"])
	requireStatus(t, replica.Call(t.Context(), f.requesterKey, request), job.InternalError)
	testutil.AssertEqual(t, isSecretStored(t, f.Env), false)
}

func TestApproval_ConcurrentCreationStoresArgumentsOnce(t *testing.T) {
	t.Parallel()
	f := newApprovalFixture(t)
	replicas := []*gateway.Gateway{f.gateway, f.StartReplica()}
	request := newRequest("pay", "r1", secretPayments["blob"])
	statusCounts := runConcurrently(8, func(index int) job.Status {
		return replicas[index%2].Call(t.Context(), f.requesterKey, request).Status
	})
	testutil.AssertEqual(t, statusCounts, map[job.Status]int{gateway.NeedsApproval: 8})
	requireStatus(t, f.gateway.Cancel(t.Context(), f.requesterKey, "r1"), job.Canceled)
	testutil.AssertEqual(t, isSecretStored(t, f.Env), false)
}

// A replica loses its connection between the upload of the arguments and the write of their approval.
func TestApproval_ArgumentsOfCrashedReplicaAreDeleted(t *testing.T) {
	t.Parallel()
	env := gatewaytest.New(t)
	env.Config.ApprovalTTL = time.Second
	key := createUserKey(t, env.StartReplica(), "ann")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	conn := connectWithInterceptor(t, env, func(socket net.Conn, data []byte) {
		if bytes.Contains(data, []byte(`"state":"pending"`)) {
			testutil.AssertEqual(t, isSecretStored(t, env), true)
			socket.Close()
			cancel()
		}
	})
	replica := testutil.Must(gateway.New(t.Context(), conn, env.Config))
	testutil.AssertEqual(t, replica.Call(ctx, key, newRequest("pay", "r1", secretPayments["blob"])).Approval, nil)
	_ = replica.Close(ctx) // Its connection is closed.
	testutil.WaitUntil(t, "the arguments are deleted", func() bool { return !isSecretStored(t, env) })
}
