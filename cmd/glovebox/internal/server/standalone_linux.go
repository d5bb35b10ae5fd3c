//go:build cgo

package server

import (
	"context"
	"errors"
)

// StandaloneConfig configures RunStandalone.
type StandaloneConfig struct {
	DataDirectory DataDirectory
	Gateway       GatewayConfig
	// Worker also supplies the queue settings. Its DrainTimeout is ignored.
	Worker WorkerServiceConfig
}

// RunStandalone runs NATS, a worker and the gateway in this process, until ctx is done or one of them fails.
func RunStandalone(ctx context.Context, config StandaloneConfig) error {
	httpGateway, err := OpenGateway(ctx, config.Gateway)
	if err != nil {
		return err
	}
	defer httpGateway.Close()
	shared, err := config.DataDirectory.startSharedQueue(
		ctx, config.Worker.Queue, httpGateway.URL(), config.Worker.Logger)
	if err != nil {
		return err
	}
	defer shared.Close()
	config.Worker.Queue = shared.settings
	httpGateway.config.Storage.Prefix = shared.settings.Prefix
	if err := shared.raiseResultTTL(ctx, httpGateway.settings.Gateway.CallRetention); err != nil {
		return err
	}
	// The worker drains after the gateway, when no client is waiting for the remaining jobs.
	config.Worker.DrainTimeout = httpShutdownTimeout
	service, err := OpenWorkerService(ctx, shared.client.Conn(), config.Worker)
	if err != nil {
		return err
	}
	defer service.Close()
	// This is the queue's only worker, so the tools offer only its profiles.
	httpGateway.servedProfiles = service.worker.ProfileNames()

	gatewayCtx, stopGateway := context.WithCancel(ctx)
	defer stopGateway()
	workerCtx, stopWorker := context.WithCancel(context.WithoutCancel(ctx))
	workerErrors := make(chan error, 1)
	go func() {
		workerErrors <- service.Run(workerCtx)
		stopGateway()
	}()
	err = httpGateway.Serve(gatewayCtx, shared.client)
	stopWorker()
	return errors.Join(err, <-workerErrors)
}
