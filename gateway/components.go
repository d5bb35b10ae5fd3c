package gateway

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/glovebox/glovebox/gateway/internal/alert"
	"github.com/glovebox/glovebox/gateway/internal/approval"
	"github.com/glovebox/glovebox/gateway/internal/auth"
	"github.com/glovebox/glovebox/gateway/internal/availability"
	"github.com/glovebox/glovebox/gateway/internal/callstore"
	"github.com/glovebox/glovebox/gateway/internal/metrics"
	"github.com/glovebox/glovebox/gateway/internal/ratelimit"
	"github.com/glovebox/glovebox/gateway/internal/recovery"
	"github.com/glovebox/glovebox/queue"
)

// unlimitedRetention stands for a stream's MaxAge of 0 in calculations.
const unlimitedRetention = 100 * 365 * 24 * time.Hour

// openComponents provisions the streams and sets the fields that depend on them. config has no defaults applied.
func (g *Gateway) openComponents(ctx context.Context, config Config) (err error) {
	callMaxAge, err := g.resolveCallRetention(ctx, config)
	if err != nil {
		return err
	}
	auditMaxAge, err := g.backend.ResolveRetention(ctx, "audit", config.AuditRetention, defaultAuditRetention)
	if err != nil {
		return err
	}
	config.CallRetention = cmp.Or(callMaxAge, unlimitedRetention)
	config = config.applyDefaults()
	if g.store, err = openStore(ctx, g.backend, auditMaxAge, new(config.ListNames())); err != nil {
		return err
	}
	g.authenticator = auth.Authenticator{Users: g.store.users, Verify: config.Verify, Logger: g.logger}

	blobs, err := g.backend.OpenBlobStore(ctx, callMaxAge)
	if err != nil {
		return err
	}
	if err := g.refreshResultTTLs(ctx); err != nil {
		return err
	}
	queues := g.configureJobTools(config.CallRetention)
	g.calls, err = callstore.Open(ctx, g.backend, callstore.Config{
		Retention: callMaxAge, Queues: queues, Blobs: blobs, Registry: g.registry, Memory: g.memory,
	})
	if err != nil {
		return err
	}
	g.approvals, err = approval.OpenStore(ctx, g.backend, approval.Config{
		TTL: config.ApprovalTTL, MaxOpen: config.PendingApprovals, Retention: callMaxAge,
		Policy: g.policy, Users: g.store.users, AuditLog: g.store.auditLog, Blobs: blobs, Logger: g.logger,
	})
	if err != nil {
		return err
	}
	if err := g.openExecutor(ctx, config); err != nil {
		return err
	}
	for _, client := range queues {
		if !config.ScaleToZero && g.executor.workerMonitors[client] == nil {
			g.executor.workerMonitors[client] = availability.NewMonitor(client)
		}
	}
	return nil
}

// resolveCallRetention returns the MaxAge of the call records. It raises
// a stored one only if the tools' timeouts or ApprovalTTL require that.
func (g *Gateway) resolveCallRetention(ctx context.Context, config Config) (time.Duration, error) {
	maxAge, err := g.backend.ResolveRetention(ctx, "calls", config.CallRetention, defaultCallRetention)
	if err != nil || maxAge == 0 {
		return 0, err
	}
	for _, tool := range g.tools {
		maxAge = max(maxAge, tool.getMaxCallDuration())
	}
	return max(maxAge, config.ApprovalTTL), nil
}

// configureJobTools extends the default timeouts as far as retention allows, and returns each job tool's queue.
func (g *Gateway) configureJobTools(retention time.Duration) map[string]*queue.Client {
	queues := map[string]*queue.Client{}
	for name, tool := range g.tools {
		if tool.job == nil {
			continue
		}
		queues[name] = tool.job.queue
		if tool.job.hasDefaultTimeout {
			tool.Timeout = max(tool.Timeout, min(defaultJobTimeout, retention-outcomeStoreTimeout))
		}
	}
	return queues
}

func (g *Gateway) openExecutor(ctx context.Context, config Config) error {
	limitsStream, err := ratelimit.OpenStream(ctx, g.backend, config.CallRetention)
	if err != nil {
		return err
	}
	g.callLimiter = ratelimit.NewCallLimiter(g.backend, limitsStream)
	replicaMetrics := metrics.New()
	alerts := alert.NewMonitor(g.backend, limitsStream, alert.Config{
		Thresholds: config.Alerts, AuditLog: g.store.auditLog, Metrics: replicaMetrics, Logger: g.logger,
	})
	g.reporter = newReporter(config, g.store.auditLog, replicaMetrics, alerts)
	recoveryManager, err := recovery.Open(ctx, g.backend, g.store.auditLog, g.registry, g.resumeCall)
	if err != nil {
		return err
	}
	if err := g.backend.ReserveOperatorStorage(ctx); err != nil {
		return err
	}
	tenantLimit := ratelimit.Usage{Jobs: config.TenantJobs, Bytes: int64(config.TenantStorage)}
	g.executor = &executor{
		logger: g.logger, registry: g.registry, calls: g.calls, recovery: recoveryManager, reporter: g.reporter,
		tenants: ratelimit.NewTenantLimiter(g.backend, limitsStream, g.registry, tenantLimit, config.CallRetention),
		memory:  g.memory, retention: config.CallRetention,

		queueRequests:  semaphore.NewWeighted(maxQueueRequests),
		workerMonitors: map[*queue.Client]*availability.Monitor{},
	}
	return g.refreshQuota(ctx)
}

// refreshQuota raises the default quota as the store grows. A disk that is briefly full does not lower it.
func (g *Gateway) refreshQuota(ctx context.Context) error {
	if !g.hasDefaultQuota {
		return nil
	}
	storageLimit, err := g.backend.GetStorageLimit(ctx)
	if err == nil {
		g.executor.tenants.RaiseQuota(cmp.Or(storageLimit/2, int64(defaultTenantStorage)))
	}
	return err
}
