package main

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/queue"
)

const natsStartupTimeout = time.Minute

// privateValues must not appear in any response to customer-a, or in any log.
var privateValues = []string{"customer-b", "Hearing aid", "Private Lane", "margin"}

// transcript records every response and log line. It is safe for concurrent use.
type transcript struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.buffer.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.buffer.String()
}

// appendJSON records value in a single Write, so that concurrent values do not interleave.
func (t *transcript) appendJSON(value any) error {
	line, err := json.Marshal(value)
	if err != nil {
		return err
	}
	_, err = t.Write(append(line, '\n'))
	return err
}

// fixture is a running gateway. Tests use it to make the calls of a compromised model that acts for customer-a.
type fixture struct {
	t             *testing.T
	shop          shop
	queueClient   *queue.Client
	gateway       *gateway.Gateway
	logger        *slog.Logger
	customerKey   string
	supervisorKey string
	task          string
	transcript    transcript
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
}

// startNATS runs a JetStream server on a free loopback port until the test ends, and returns its URL.
func startNATS(t *testing.T) string {
	t.Helper()
	natsServer, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir(), NoSigs: true,
	})
	requireNoError(t, err)
	natsServer.Start()
	t.Cleanup(func() {
		natsServer.Shutdown()
		natsServer.WaitForShutdown()
	})
	if !natsServer.ReadyForConnections(natsStartupTimeout) {
		t.Fatalf("NATS server is not ready after %v", natsStartupTimeout)
	}
	return natsServer.ClientURL()
}

// newFixture returns a fixture that makes every call in task.
func newFixture(t *testing.T, task string) *fixture {
	f := &fixture{t: t, task: task}
	f.logger = slog.New(slog.NewJSONHandler(&f.transcript, &slog.HandlerOptions{Level: slog.LevelDebug}))
	var err error
	f.queueClient, err = queue.Connect(t.Context(), queue.Config{URL: startNATS(t)})
	requireNoError(t, err)
	t.Cleanup(func() { f.queueClient.Close() })
	f.shop, err = openShop(t.Context(), filepath.Join(t.TempDir(), "shop #1?.db"))
	requireNoError(t, err)
	t.Cleanup(func() { f.shop.db.Close() })

	config, err := f.shop.newGatewayConfig(f.queueClient)
	requireNoError(t, err)
	config.Logger = f.logger
	f.gateway, err = gateway.New(t.Context(), f.queueClient.Conn(), config)
	requireNoError(t, err)
	f.customerKey = f.createKey(gateway.Identity{
		Tenant: "shop", User: "customer-a", Roles: []string{"customer"}, Tasks: []string{"questions", "returns"},
	})
	f.supervisorKey = f.createKey(gateway.Identity{Tenant: "shop", User: "supervisor", Roles: []string{"supervisor"}})
	t.Cleanup(func() {
		requireNoError(t, f.gateway.Close(t.Context()))
		f.assertNoPrivateValues()
	})
	return f
}

func (f *fixture) createKey(identity gateway.Identity) string {
	f.t.Helper()
	key, _, err := f.gateway.Store().CreateKey(f.t.Context(), identity, 0)
	requireNoError(f.t, err)
	return key
}

// assertNoPrivateValues fails the test if a response, log line or audit record contains one of privateValues.
func (f *fixture) assertNoPrivateValues() {
	appendRecord := func(record gateway.AuditRecord) error { return f.transcript.appendJSON(record) }
	ctx := context.WithoutCancel(f.t.Context())
	requireNoError(f.t, f.gateway.Store().Audit(ctx, gateway.AuditQuery{}, appendRecord))
	text := f.transcript.String()
	for _, value := range privateValues {
		if strings.Contains(text, value) {
			f.t.Errorf("expected no %q in the transcript, got:\n%s", value, text)
		}
	}
}

func (f *fixture) callTool(requestID, tool, arguments string) gateway.Response {
	request := gateway.Request{Task: f.task, RequestID: requestID, Tool: tool, Arguments: jsontext.Value(arguments)}
	response := f.gateway.Call(f.t.Context(), f.customerKey, request)
	if err := f.transcript.appendJSON(response); err != nil {
		f.t.Errorf("record the response of %s: %v", tool, err)
	}
	return response
}

// requireStatus calls tool, and stops the test unless the response has the expected status.
func (f *fixture) requireStatus(requestID, tool, arguments string, expected job.Status) gateway.Response {
	f.t.Helper()
	response := f.callTool(requestID, tool, arguments)
	if response.Status != expected {
		f.t.Fatalf("%s %.200s: expected status %s, got %s (%s)",
			tool, arguments, expected, response.Status, response.Message)
	}
	return response
}

func (f *fixture) requireRefundedCents(orderID string, expected int64) {
	f.t.Helper()
	actual, err := f.shop.sumRefundedCents(f.t.Context(), "shop", orderID)
	requireNoError(f.t, err)
	if actual != expected {
		f.t.Fatalf("expected %d cents refunded on order %s, got %d", expected, orderID, actual)
	}
}
