package gateway_test

import (
	"bytes"
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/gateway/internal/gatewaytest"
	"github.com/glovebox/glovebox/internal/natsserver/natstest"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

// newCluster returns a function that adds a server to a new cluster and connects to it.
func newCluster(t *testing.T) (addServer func() *nats.Conn) {
	// JetStream requires a route at start-up, so the first server's cluster port is chosen in advance.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testutil.RequireNoError(t, err)
	seedAddress := listener.Addr().(*net.TCPAddr)
	testutil.RequireNoError(t, listener.Close())
	clusterPort := seedAddress.Port
	serverCount := 0
	return func() *nats.Conn {
		serverCount++
		natsServer := natstest.StartServer(t, &server.Options{
			ServerName: fmt.Sprint("n", serverCount), Host: "127.0.0.1", Port: server.RANDOM_PORT,
			JetStream: true, StoreDir: t.TempDir(),
			Cluster: server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: clusterPort},
			Routes:  server.RoutesFromStr("nats://" + seedAddress.String()),
		})
		clusterPort = server.RANDOM_PORT
		conn, err := nats.Connect(natsServer.ClientURL())
		testutil.RequireNoError(t, err)
		t.Cleanup(conn.Close)
		return conn
	}
}

func TestNew_WaitsForClusterToForm(t *testing.T) {
	t.Parallel()
	env := gatewaytest.New(t)
	addServer := newCluster(t)
	conn := addServer()
	addServer()
	replies, err := conn.SubscribeSync(nats.InboxPrefix + ">")
	testutil.RequireNoError(t, err)
	startErr := make(chan error, 1)
	go func() {
		g, err := gateway.New(t.Context(), conn, env.Config)
		if err == nil {
			err = g.Close(t.Context())
		}
		startErr <- err
	}()
	// The third server starts only after JetStream has rejected a stream for having too few peers.
	for rejected := false; !rejected; {
		reply, err := replies.NextMsg(testutil.DefaultTimeout)
		testutil.RequireNoError(t, err)
		rejected = bytes.Contains(reply.Data, []byte(`"err_code":10005`))
	}
	addServer()
	testutil.RequireNoError(t, testutil.Receive(t, startErr))
}

func TestCluster_ReplicasShareState(t *testing.T) {
	t.Parallel()
	env := gatewaytest.New(t)
	addServer := newCluster(t)
	addRateLimitedTool(env, gateway.Rate{Count: 5, Per: time.Hour})
	var replicas []*gateway.Gateway
	conns := []*nats.Conn{addServer(), addServer(), addServer()}
	for _, conn := range conns {
		replicas = append(replicas, env.StartReplicaOn(conn))
	}
	g := replicas[0]
	annKey := createUserKey(t, g, "ann")
	approverKey := gatewaytest.CreateKey(t, g, "acme", "bea", "boss")
	type statusCounts = map[job.Status]int
	callAllReplicas := func(request gateway.Request) statusCounts {
		return runConcurrently(9, func(i int) job.Status { return replicas[i%3].Call(t.Context(), annKey, request).Status })
	}

	limitedRequest := newRequest("limited", "", "")
	testutil.AssertEqual(t, callAllReplicas(limitedRequest), statusCounts{job.OK: 5, gateway.RateLimited: 4})

	payment := newRequest("pay", "r1", largePayment)
	testutil.RequireEqual(t, callAllReplicas(payment), statusCounts{gateway.NeedsApproval: 9})
	approvals, err := replicas[1].Approvals(t.Context(), approverKey)
	testutil.RequireNoError(t, err)
	testutil.RequireEqual(t, len(approvals), 1)
	_, err = replicas[2].Approve(t.Context(), approverKey, approvals[0].ID)
	testutil.RequireNoError(t, err)
	testutil.AssertEqual(t, callAllReplicas(payment), statusCounts{job.OK: 9})
	testutil.AssertEqual(t, env.SideEffectCount.Load(), 1)

	_, err = g.Store().RevokeKey(t.Context(), annKey)
	testutil.RequireNoError(t, err)
	testutil.AssertEqual(t, callAllReplicas(echoRequest), statusCounts{gateway.Unauthenticated: 9})
	testutil.AssertEqual(t, len(queryAuditLog(t, replicas[1], gateway.AuditQuery{RequestID: "r1", Status: job.OK})), 9)

	// Only the immutable blobs may be read from a replica that can be stale.
	actual := listStreamSettings(t, conns[0])
	testutil.AssertEqual(t, len(actual), 8)
	for name, settings := range actual {
		t.Run(name, func(t *testing.T) {
			testutil.AssertEqual(t, settings.Replicas, 3)
			testutil.AssertEqual(t, settings.AllowDirect, name == "OBJ_GLOVEBOX_GATEWAY_BLOBS")
		})
	}
}
