// Package gateway authorizes a model's tool calls, runs each once and audits it.
// It denies by default. [Gateway.Call] lists the checks in order.
//
// It trusts its configuration, the tools' Go code and NATS, which stores all its
// state. It trusts neither a call's arguments nor a tool's output.
package gateway

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/glovebox/glovebox/gateway/internal/approval"
	"github.com/glovebox/glovebox/gateway/internal/auth"
	"github.com/glovebox/glovebox/gateway/internal/budget"
	"github.com/glovebox/glovebox/gateway/internal/callstore"
	"github.com/glovebox/glovebox/gateway/internal/inflight"
	"github.com/glovebox/glovebox/gateway/internal/ratelimit"
	"github.com/glovebox/glovebox/gateway/internal/storage"
)

const (
	maintenanceInterval = time.Second
	// shutdownTimeout is how long each step after the drain may wait for NATS.
	shutdownTimeout = 3 * time.Second
)

// Gateway is one replica. Replicas on the same NATS deployment share limits, approvals and calls.
type Gateway struct {
	logger  *slog.Logger
	tools   map[string]*compiledTool
	policy  auth.Policy
	backend *storage.Backend
	memory  budget.Budget
	// hasDefaultQuota means that the tenants' storage quota depends on the size of the store.
	hasDefaultQuota bool

	store         *Store
	authenticator auth.Authenticator
	callLimiter   *ratelimit.CallLimiter
	approvals     *approval.Store
	calls         *callstore.Store
	registry      *inflight.Registry
	reporter      *reporter
	executor      *executor

	endLifetime context.CancelFunc
	maintenance sync.WaitGroup
	closeOnce   sync.Once
}

// New validates config and provisions the streams. The caller owns conn, and
// must keep it open until Close returns.
func New(ctx context.Context, conn *nats.Conn, config Config) (*Gateway, error) {
	defaulted := config.applyDefaults()
	tools, err := defaulted.compileTools()
	if err != nil {
		return nil, err
	}
	backend, err := storage.NewBackend(conn, config.Storage)
	if err != nil {
		return nil, err
	}
	registry, err := inflight.NewRegistry(conn, backend.FormatSubject("control"))
	if err != nil {
		return nil, err
	}
	g := &Gateway{
		logger: defaulted.Logger, tools: tools, policy: config.newAccessPolicy(tools), backend: backend,
		memory: budget.New(int64(defaulted.Memory)), registry: registry, hasDefaultQuota: config.TenantStorage == 0,
	}
	if err := g.openComponents(ctx, config); err != nil {
		defer backend.Close()
		defer g.approvals.Close()
		return nil, errors.Join(fmt.Errorf("provision the gateway's streams: %w", err), registry.Close(ctx))
	}
	g.executor.lifetime, g.endLifetime = context.WithCancel(context.WithoutCancel(ctx))
	g.maintenance.Go(func() { g.runMaintenance(g.executor.lifetime) })
	return g, nil
}

// runMaintenance recovers interrupted calls and synchronizes the replica's state with NATS, until ctx ends.
func (g *Gateway) runMaintenance(ctx context.Context) {
	for wasFailing := false; ; {
		select {
		case <-time.After(maintenanceInterval):
		case <-ctx.Done():
			return
		}
		err := errors.Join(
			g.executor.recovery.RecoverCalls(ctx), g.executor.tenants.Flush(ctx), g.refreshResultTTLs(ctx), g.refreshQuota(ctx))
		if err != nil && !wasFailing && ctx.Err() == nil {
			g.logger.Warn("gateway maintenance failed; it is retried every second", "error", err)
		}
		wasFailing = err != nil
	}
}

// ReserveMemory blocks until the replica has size bytes of memory for a request of caller. It is for data that
// a server holds outside Call. release is never nil, and must be called when the data is no longer held.
func (g *Gateway) ReserveMemory(ctx context.Context, caller Identity, size int64) (release func(), err error) {
	return g.memory.Requests.Reserve(ctx, caller, size)
}

// Store returns the operator's interface to keys, roles and the audit log of all tenants.
func (g *Gateway) Store() *Store { return g.store }

// Collectors returns this replica's metrics, for a Prometheus registry.
func (g *Gateway) Collectors() []prometheus.Collector { return g.reporter.metrics.Collectors() }

// Close rejects new calls and waits for the running ones. When ctx ends, it cancels them and waits only until their
// outcomes are recorded. A job whose caller can poll for it continues instead, and another replica adopts its call.
func (g *Gateway) Close(ctx context.Context) error {
	stopTimer := context.AfterFunc(ctx, func() { time.AfterFunc(shutdownTimeout, g.endLifetime) })
	defer stopTimer()
	err := g.registry.Close(ctx)
	g.closeOnce.Do(func() { g.closeComponents(context.WithoutCancel(ctx)) })
	return err
}

func (g *Gateway) closeComponents(ctx context.Context) {
	defer g.backend.Close()
	defer g.approvals.Close()
	g.endLifetime()
	g.maintenance.Wait()
	for _, monitor := range g.executor.workerMonitors {
		monitor.Close()
	}
	ctx, cancel := context.WithTimeout(ctx, shutdownTimeout)
	defer cancel()
	if err := errors.Join(g.executor.recovery.Close(ctx), g.executor.tenants.Flush(ctx)); err != nil {
		g.logger.Debug("the replica's state was not stored; another replica will adopt it", "error", err)
	}
}
