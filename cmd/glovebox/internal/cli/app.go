package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/glovebox/glovebox/cmd/glovebox/internal/server"
	"github.com/glovebox/glovebox/cmd/glovebox/internal/terminal"
	"github.com/glovebox/glovebox/profiles"
	"github.com/glovebox/glovebox/queue"
)

// app is the state that all commands share.
type app struct {
	globalFlags

	stdin *os.File
	// stdout and stderr escape control characters on a terminal, so untrusted bytes may be written to them.
	stdout, stderr *terminal.Writer
	// jsonWriter buffers the output of printJSON, which holds jsonMu.
	jsonWriter *bufio.Writer
	jsonMu     sync.Mutex
	// log is nil until the command line has been parsed and validated.
	log *slog.Logger
	// loadProfiles returns the built-in profiles and those in --profile-dir. The result is cached.
	loadProfiles func() (*profiles.Set, error)

	cleanups []func()
}

// addCleanup registers a function to run after the command returns. Cleanups run in reverse order.
func (a *app) addCleanup(cleanup func()) { a.cleanups = append(a.cleanups, cleanup) }

func (a *app) runCleanups() {
	for _, cleanup := range slices.Backward(a.cleanups) {
		cleanup()
	}
}

func (a *app) isRemote() bool { return a.queueConfig.URL != "" }

// workerOptions are the settings of a worker that differ between commands.
type workerOptions struct {
	// profileNames selects the profiles to serve. Nil selects all.
	profileNames []string
	// slots and maxIdleContainers are documented in server.WorkerConfig.
	slots, maxIdleContainers int
}

func (a *app) buildWorkerConfig(options workerOptions) (server.WorkerConfig, error) {
	profileSet, err := a.loadProfiles()
	if err != nil {
		return server.WorkerConfig{}, err
	}
	servedProfiles, err := a.selectProfiles(options.profileNames)
	if err != nil {
		return server.WorkerConfig{}, err
	}
	return server.WorkerConfig{
		Engine:            a.engine,
		ProfileSet:        profileSet,
		Profiles:          servedProfiles,
		Slots:             options.slots,
		MaxIdleContainers: options.maxIdleContainers,
		Version:           getVersion(),
		Logger:            a.log,
	}, nil
}

// connectQueue returns a client of the queue at --nats or, without that flag, of
// an in-process worker with the given options. Both are closed by runCleanups.
func (a *app) connectQueue(ctx context.Context, options workerOptions) (*queue.Client, error) {
	if a.isRemote() {
		return a.connectRemoteQueue(ctx, queue.RoleCaller)
	}
	config, err := a.buildWorkerConfig(options)
	if err != nil {
		return nil, err
	}
	localWorker, err := server.StartLocalWorker(ctx, config)
	if err != nil {
		return nil, err
	}
	a.addCleanup(localWorker.Close)
	return localWorker.Client, nil
}

// connectRemoteQueue is connectQueue for commands that require --nats.
func (a *app) connectRemoteQueue(ctx context.Context, role queue.Role) (*queue.Client, error) {
	if !a.isRemote() {
		return nil, newUsageErrorf("this command requires a NATS server; set --nats or GLOVEBOX_NATS")
	}
	config := a.queueConfig
	config.Role = role
	client, err := queue.Connect(ctx, config)
	if errors.Is(err, nats.ErrNoServers) {
		return nil, fmt.Errorf("%w; check that a server is listening at the URL in --nats or GLOVEBOX_NATS", err)
	}
	if err != nil {
		return nil, err
	}
	a.addCleanup(func() { client.Close() })
	return client, nil
}
