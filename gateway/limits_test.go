package gateway_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/gateway/internal/gatewaytest"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

func TestRateLimit_SharedAcrossReplicas(t *testing.T) {
	t.Parallel()
	env := gatewaytest.New(t)
	addRateLimitedTool(env, gateway.Rate{Count: 10, Per: 10 * time.Hour})
	replicas := []*gateway.Gateway{env.StartReplica(), env.StartReplica()}
	g := replicas[0]
	annKey := createUserKey(t, g, "ann")
	firstRequest := newRequest("limited", "first", "")
	request := newRequest("limited", "", "")
	requireStatus(t, g.Call(t.Context(), annKey, firstRequest), job.OK)
	statusCounts := runConcurrently(40, func(i int) job.Status {
		return replicas[i%2].Call(t.Context(), annKey, request).Status
	})
	testutil.RequireEqual(t, statusCounts, map[job.Status]int{job.OK: 9, gateway.RateLimited: 31})

	response := requireStatus(t, g.Call(t.Context(), createUserKey(t, g, "ann"), request), gateway.RateLimited)
	retryAfter := time.Duration(response.RetryAfterMS) * time.Millisecond
	if retryAfter < 50*time.Minute || retryAfter > time.Hour {
		t.Errorf("expected RetryAfterMS between 50 and 60 minutes, got %v", retryAfter)
	}
	testutil.AssertEqual(t, requireStatus(t, g.Call(t.Context(), annKey, firstRequest), job.OK).Replayed, true)
	requireStatus(t, g.Call(t.Context(), annKey, echoRequest), job.OK)
	requireStatus(t, g.Call(t.Context(), createUserKey(t, g, "bob"), request), job.OK)
}

func TestRateLimit_RefillsAfterRetryDelay(t *testing.T) {
	t.Parallel()
	env := gatewaytest.New(t)
	addRateLimitedTool(env, gateway.Rate{Count: 1, Per: 200 * time.Millisecond})
	g := env.StartReplica()
	annKey := createUserKey(t, g, "ann")
	request := newRequest("limited", "", "")
	var response gateway.Response
	testutil.WaitUntil(t, "a call is rate-limited", func() bool {
		response = g.Call(t.Context(), annKey, request)
		return response.Status == gateway.RateLimited
	})
	time.Sleep(time.Duration(response.RetryAfterMS) * time.Millisecond)
	requireStatus(t, g.Call(t.Context(), annKey, request), job.OK)
}

func TestTenantJobs_LimitsEachTenantAcrossReplicas(t *testing.T) {
	t.Parallel()
	env := gatewaytest.New(t)
	env.Config.TenantJobs = 3
	replicas := []*gateway.Gateway{env.StartReplica(), env.StartReplica()}
	g := replicas[0]
	keys := []string{createUserKey(t, g, "ann"), createUserKey(t, g, "bob")}
	startJob := func(replica *gateway.Gateway, key, requestID string) gateway.Response {
		return replica.Call(t.Context(), key, newAsyncRequest("wait", requestID, emptyText))
	}
	requireStatus(t, startJob(g, keys[0], "first"), gateway.Running)
	statusCounts := runConcurrently(12, func(i int) job.Status {
		return startJob(replicas[i%2], keys[i/6], fmt.Sprint(i)).Status
	})
	testutil.RequireEqual(t, statusCounts, map[job.Status]int{gateway.Running: 2, gateway.RateLimited: 10})
	requireStatus(t, startJob(g, gatewaytest.CreateKey(t, g, "other-tenant", "cy", "user"), "r1"), gateway.Running)

	requireStatus(t, g.Cancel(t.Context(), keys[0], "first"), job.Canceled)
	requireStatus(t, startJob(replicas[1], keys[1], "next"), gateway.Running)
}

func TestRateLimit_RefusedCallKeepsItsToken(t *testing.T) {
	t.Parallel()
	env := gatewaytest.New(t)
	env.Config.TenantJobs = 1
	policy := readOnlyPolicy
	policy.Rate = gateway.Rate{Count: 1, Per: time.Hour}
	policy.Sandboxed = true
	addEmptyTool(env, "limited", policy, nil)
	g := env.StartReplica()
	annKey := createUserKey(t, g, "ann")
	requireStatus(t, g.Call(t.Context(), annKey, newAsyncRequest("wait", "r1", emptyText)), gateway.Running)
	for range 3 {
		response := requireStatus(t, g.Call(t.Context(), annKey, newRequest("limited", "", "")), gateway.RateLimited)
		testutil.AssertContains(t, response.Message, "limit of 1 jobs")
	}
	requireStatus(t, g.Cancel(t.Context(), annKey, "r1"), job.Canceled)
	requireStatus(t, g.Call(t.Context(), annKey, newRequest("limited", "", "")), job.OK)
	requireStatus(t, g.Call(t.Context(), annKey, newRequest("limited", "", "")), gateway.RateLimited)
}

// A limit of this size is reserved in blocks.
func TestTenantJobs_LargeLimitIsNeverExceeded(t *testing.T) {
	t.Parallel()
	const limit = 2000
	env := gatewaytest.New(t)
	env.Config.TenantJobs = limit
	policy := readOnlyPolicy
	policy.Rate = gateway.Rate{Count: 2 * limit, Per: time.Minute}
	policy.Sandboxed = true
	policy.Timeout = time.Hour
	addEmptyTool(env, "blocking", policy, func(context.Context, *gateway.Call) error {
		<-env.Release
		return nil
	})
	replicas := []*gateway.Gateway{env.StartReplica(), env.StartReplica()}
	defer close(env.Release)
	annKey := createUserKey(t, replicas[0], "ann")
	var acceptedCount atomic.Int64
	testutil.WaitUntil(t, "the limit is reached", func() bool {
		runConcurrently(4, func(i int) bool {
			for replicas[i%2].Call(t.Context(), annKey, newAsyncRequest("blocking", "", "")).Status == gateway.Running {
				acceptedCount.Add(1)
			}
			return true
		})
		return acceptedCount.Load() >= limit
	})
	testutil.AssertEqual(t, acceptedCount.Load(), limit)
}

func TestTenantStorage_LimitsEachTenantAcrossReplicasAndRestarts(t *testing.T) {
	t.Parallel()
	env := gatewaytest.New(t)
	env.Config.TenantStorage = job.MiB
	g := env.StartReplica()
	annKey := createUserKey(t, g, "ann")
	request := newRequest("echo", "", emptyText)
	request.Uploads = job.Files{"a": make([]byte, 600<<10)}
	for _, request.RequestID = range []string{"r1", "r2"} {
		requireStatus(t, g.Call(t.Context(), annKey, request), job.OK)
	}
	testutil.RequireNoError(t, g.Close(t.Context()))

	g = env.StartReplica()
	response := requireStatus(t, g.Call(t.Context(), createUserKey(t, g, "bob"), echoRequest), gateway.RateLimited)
	testutil.AssertContains(t, response.Message, "storage quota of 1MiB")
	if retryAfter := time.Duration(response.RetryAfterMS) * time.Millisecond; retryAfter < 23*time.Hour {
		t.Errorf("expected RetryAfterMS to be the outcomes' remaining retention, got %v", retryAfter)
	}
	testutil.AssertEqual(t, requireStatus(t, g.Call(t.Context(), annKey, request), job.OK).Replayed, true)
	requireStatus(t, g.Call(t.Context(), gatewaytest.CreateKey(t, g, "other", "cy", "user"), echoRequest), job.OK)
}
