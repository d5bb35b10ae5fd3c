package gateway_test

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/gateway/internal/gatewaytest"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

func TestCall_ConcurrentDuplicatesRunOnce(t *testing.T) {
	t.Parallel()
	env := gatewaytest.New(t)
	replicas := []*gateway.Gateway{env.StartReplica(), env.StartReplica()}
	annKey := createUserKey(t, replicas[0], "ann")
	equivalentArguments := []string{smallPayment, `{"amount": 5.0, "account": "ann"}`}
	type result struct {
		Status   job.Status
		Replayed bool
		Output   string
	}
	for round := range 10 {
		counts := runConcurrently(8, func(i int) result {
			response := replicas[i%2].Call(t.Context(), annKey, newRequest("pay", fmt.Sprint(round), equivalentArguments[i/4]))
			return result{response.Status, response.Replayed, string(response.Output)}
		})
		testutil.RequireEqual(t, counts, map[result]int{{job.OK, false, smallPayment}: 1, {job.OK, true, smallPayment}: 7})
	}
	testutil.AssertEqual(t, env.SideEffectCount.Load(), 10)
	reusedID := newRequest("pay", "0", `{"account":"ann","amount":6}`)
	requireStatus(t, replicas[1].Call(t.Context(), annKey, reusedID), job.InvalidArgs)
}

func TestPoll_OtherUsersCallIsNotFound(t *testing.T) {
	t.Parallel()
	env := gatewaytest.New(t)
	g := env.StartReplica()
	annKey := createUserKey(t, g, "ann")
	requireStatus(t, g.Call(t.Context(), annKey, newAsyncRequest("wait", "r1", `{"text":"secret"}`)), gateway.Running)
	for _, otherKey := range []string{
		gatewaytest.CreateKey(t, g, "acme", "bob", "user", "boss"),
		gatewaytest.CreateKey(t, g, "other-tenant", "ann", "user"),
	} {
		notFound := requireStatus(t, g.Poll(t.Context(), otherKey, "unused-id", 0, nil), gateway.NotFound)
		testutil.AssertEqual(t, g.Poll(t.Context(), otherKey, "r1", 0, nil), notFound)
		testutil.AssertEqual(t, g.Cancel(t.Context(), otherKey, "r1"), notFound)
		sameID := requireStatus(t, g.Call(t.Context(), otherKey, newRequest("echo", "r1", emptyText)), job.OK)
		testutil.AssertEqual(t, sameID.Replayed, false)
	}
	env.Release <- struct{}{}
	requireStatus(t, g.Poll(t.Context(), annKey, "r1", time.Minute, nil), job.OK)
	testutil.RequireNoError(t, g.Store().RevokeRole(t.Context(), "acme", "ann", "user"))
	requireStatus(t, g.Poll(t.Context(), annKey, "r1", 0, nil), gateway.NotFound)
}

func TestPoll_StreamsAndCancelsAcrossReplicas(t *testing.T) {
	t.Parallel()
	env := gatewaytest.New(t)
	executingReplica := env.StartReplica()
	otherReplica := env.StartReplica()
	annKey := createUserKey(t, executingReplica, "ann")
	request := newAsyncRequest("wait", "r1", `{"text":"buffered"}`)
	requireStatus(t, executingReplica.Call(t.Context(), annKey, request), gateway.Running)
	testutil.Receive(t, env.Started)
	requireStatus(t, otherReplica.Poll(t.Context(), annKey, "r1", 0, nil), gateway.Running)
	var liveOutput string
	response := otherReplica.Poll(t.Context(), annKey, "r1", time.Minute, func(stream job.Stream, chunk []byte) {
		liveOutput += string(stream) + ":" + string(chunk)
		requireStatus(t, otherReplica.Cancel(t.Context(), annKey, "r1"), job.Canceled)
	})
	requireStatus(t, response, job.Canceled)
	testutil.AssertEqual(t, liveOutput, "stdout:buffered")
}

func TestCall_FailedToolRunsAgainOnlyIfReadOnly(t *testing.T) {
	t.Parallel()
	const (
		secret       = "hunter2"
		shortTimeout = 20 * time.Millisecond
	)
	testFinished := make(chan struct{})
	defer close(testFinished)
	returnError := func(context.Context) error { return errors.New("db password is " + secret) }
	raisePanic := func(context.Context) error { panic(secret) }
	returnRefusal := func(context.Context) error { return gateway.Refuse(job.Failed, "insufficient funds") }
	waitForContext := func(ctx context.Context) error {
		<-ctx.Done()
		return ctx.Err()
	}
	ignoreContext := func(context.Context) error {
		<-testFinished
		return nil
	}
	for name, test := range map[string]struct {
		policy           gateway.Policy
		timeout          time.Duration
		run              func(context.Context) error
		expectedStatus   job.Status
		expectedRunCount int64
	}{
		"error":             {sideEffectPolicy, 0, returnError, gateway.Unknown, 1},
		"panic":             {sideEffectPolicy, 0, raisePanic, gateway.Unknown, 1},
		"timeout":           {sideEffectPolicy, shortTimeout, waitForContext, gateway.Unknown, 1},
		"context ignored":   {sideEffectPolicy, shortTimeout, ignoreContext, gateway.Unknown, 1},
		"refusal":           {sideEffectPolicy, 0, returnRefusal, job.Failed, 1},
		"read-only timeout": {readOnlyPolicy, shortTimeout, waitForContext, job.Timeout, 1},
		"read-only error":   {readOnlyPolicy, 0, returnError, job.InternalError, 2},
	} {
		t.Run(name, func(t *testing.T) {
			env := gatewaytest.New(t)
			test.policy.Timeout = test.timeout
			addEmptyTool(env, "failing", test.policy, func(ctx context.Context, _ *gateway.Call) error {
				env.SideEffectCount.Add(1)
				return test.run(ctx)
			})
			g := env.StartReplica()
			annKey := createUserKey(t, g, "ann")
			for range 2 {
				response := requireStatus(t, g.Call(t.Context(), annKey, newRequest("failing", "r1", "")), test.expectedStatus)
				if strings.Contains(response.Message, secret) {
					t.Errorf("expected a message without %q, got %q", secret, response.Message)
				}
			}
			testutil.AssertEqual(t, env.SideEffectCount.Load(), test.expectedRunCount)
		})
	}
}

func TestCall_ReplicaFailsDuringExecution(t *testing.T) {
	t.Parallel()
	env := gatewaytest.New(t)
	env.Config.TenantJobs = 1
	failingConn := env.Connect()
	failingReplica := env.StartReplicaOn(failingConn)
	healthyReplica := env.StartReplica()
	// On a slow machine, a ping that times out would report the failed replica as running.
	healthyReplica.SetPingTimeout(time.Minute)
	annKey := createUserKey(t, healthyReplica, "ann")
	readOnlyRequest := newAsyncRequest("wait", "read-only", emptyText)
	sideEffectRequest := newAsyncRequest("hold", "side-effect", emptyText)
	requireStatus(t, failingReplica.Call(t.Context(), annKey, readOnlyRequest), gateway.Running)
	requireStatus(t, failingReplica.Call(t.Context(), annKey, sideEffectRequest), gateway.Running)
	testutil.Receive(t, env.Started)
	testutil.Receive(t, env.Started)
	failingConn.Close()
	testutil.WaitUntil(t, "NATS detects the closed connection", func() bool {
		return healthyReplica.Poll(t.Context(), annKey, "read-only", time.Second, nil).Status != gateway.Running
	})

	// The read-only call runs again, which requires the failed replica's job lease to be removed.
	response := requireStatus(t, healthyReplica.Call(t.Context(), annKey, readOnlyRequest), gateway.Running)
	testutil.RequireEqual(t, response.Replayed, false)
	testutil.Receive(t, env.Started)

	response = requireStatus(t, healthyReplica.Call(t.Context(), annKey, sideEffectRequest), gateway.Running)
	testutil.RequireEqual(t, response.Replayed, true)
	testutil.RequireNoError(t, healthyReplica.ExpireCall(t.Context(), annIdentity, "side-effect"))
	requireStatus(t, healthyReplica.Call(t.Context(), annKey, sideEffectRequest), gateway.Unknown)
	testutil.AssertEqual(t, env.SideEffectCount.Load(), 1)
}

func TestCall_ClientDisconnectCancelsOnlyReadOnlyCalls(t *testing.T) {
	t.Parallel()
	env := gatewaytest.New(t)
	g := env.StartReplica()
	annKey := createUserKey(t, g, "ann")
	callAndDisconnect := func(tool string) gateway.Response {
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			<-env.Started
			cancel()
		}()
		return g.Call(ctx, annKey, newRequest(tool, "", emptyText))
	}
	readOnlyResponse := requireStatus(t, callAndDisconnect("wait"), job.Canceled)
	requireStatus(t, g.Poll(t.Context(), annKey, readOnlyResponse.RequestID, time.Minute, nil), job.Canceled)

	sideEffectResponse := requireStatus(t, callAndDisconnect("hold"), gateway.Running)
	env.Release <- struct{}{}
	requireStatus(t, g.Poll(t.Context(), annKey, sideEffectResponse.RequestID, time.Minute, nil), job.OK)
}

func TestClose_WaitsForRunningCalls(t *testing.T) {
	t.Parallel()
	env := gatewaytest.New(t)
	g := env.StartReplica()
	annKey := createUserKey(t, g, "ann")
	requireStatus(t, g.Call(t.Context(), annKey, newAsyncRequest("hold", "r1", emptyText)), gateway.Running)
	go func() { env.Release <- struct{}{} }()
	testutil.RequireNoError(t, g.Close(t.Context()))
	requireStatus(t, g.Call(t.Context(), annKey, echoRequest), job.InternalError)
	requireStatus(t, env.StartReplica().Poll(t.Context(), annKey, "r1", 0, nil), job.OK)
}

func TestCall_DisconnectDuringChecksIsCanceled(t *testing.T) {
	t.Parallel()
	env := gatewaytest.New(t)
	var errorLog bytes.Buffer
	env.Config.Logger = slog.New(slog.NewTextHandler(&errorLog, &slog.HandlerOptions{Level: slog.LevelError}))
	g := env.StartReplica()
	annKey := createUserKey(t, g, "ann")
	ctx, disconnect := context.WithCancel(t.Context())
	request := newRequest("echo", "r1", "")
	request.Load = func(gateway.Description, func(int64) error) (jsontext.Value, job.Files, error) {
		disconnect()
		return jsontext.Value(emptyText), nil, nil
	}
	requireStatus(t, g.Call(ctx, annKey, request), job.Canceled)
	requireStatus(t, g.Call(ctx, annKey, echoRequest), job.Canceled)
	g.Poll(ctx, annKey, "r1", time.Second, nil)
	testutil.AssertEqual(t, len(queryAuditLog(t, g, gateway.AuditQuery{Status: job.Canceled})), 2)
	testutil.AssertEqual(t, errorLog.String(), "")
	requireStatus(t, g.Call(t.Context(), annKey, newRequest("echo", "r1", emptyText)), job.OK)
}

func TestRecovery_AuditsCustomToolsOfFailedReplica(t *testing.T) {
	t.Parallel()
	env := gatewaytest.New(t)
	failingConn := env.Connect()
	failingReplica := env.StartReplicaOn(failingConn)
	annKey := createUserKey(t, failingReplica, "ann")
	requireStatus(t, failingReplica.Call(t.Context(), annKey, newRequest("echo", "finished", emptyText)), job.OK)
	for _, tool := range []string{"wait", "hold"} {
		requireStatus(t, failingReplica.Call(t.Context(), annKey, newAsyncRequest(tool, tool, emptyText)), gateway.Running)
		testutil.Receive(t, env.Started)
	}
	failingConn.Close()
	g := env.StartReplica()
	env.StartReplica()
	testutil.RequireNoError(t, g.ExpireCall(t.Context(), annIdentity, "hold"))
	var outcomes []gateway.AuditRecord
	testutil.WaitUntil(t, "each call has an outcome record", func() bool {
		outcomes = queryAuditLog(t, g, gateway.AuditQuery{Event: gateway.EventOutcome})
		return len(outcomes) >= 3
	})
	actual := map[string][]job.Status{}
	for _, record := range outcomes {
		actual[record.RequestID] = append(actual[record.RequestID], record.Status)
	}
	testutil.AssertEqual(t, actual, map[string][]job.Status{
		"finished": {job.OK}, "wait": {job.InternalError}, "hold": {gateway.Unknown},
	})
	testutil.AssertEqual(t, env.SideEffectCount.Load(), 1)
}
