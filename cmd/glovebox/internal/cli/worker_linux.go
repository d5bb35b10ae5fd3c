//go:build cgo

package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/glovebox/glovebox/cmd/glovebox/internal/goruntime"
	"github.com/glovebox/glovebox/cmd/glovebox/internal/server"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/queue"
	"github.com/glovebox/glovebox/worker"
)

const workerHelp = `Run jobs from the queue at --nats. The worker verifies one container of each
profile before it accepts jobs. On SIGTERM or Ctrl-C it waits for running jobs to
finish. A second signal stops it immediately, and its jobs are redelivered to
other workers.

--replicas, --result-ttl and --max-queued reconfigure the queue for all of its
clients. Without them, an existing queue keeps its settings.`

// workerFlags holds the flags that the worker and serve commands share.
type workerFlags struct {
	workerOptions
	drainTimeout   time.Duration
	metricsAddress string
}

func newWorkerCommand(a *app) *cobra.Command {
	var flags workerFlags
	cmd := &cobra.Command{
		Use:         "worker",
		Short:       "Run jobs from the queue at --nats",
		Long:        workerHelp,
		Example:     "  glovebox worker --nats nats://127.0.0.1:4222 --profiles python,python-data --slots 8",
		Args:        cobra.NoArgs,
		Annotations: map[string]string{serviceAnnotation: ""},
		RunE: func(cmd *cobra.Command, _ []string) error {
			goruntime.ThrottleSysmon()
			ctx := cmd.Context()
			client, err := a.connectRemoteQueue(ctx, queue.RoleWorker)
			if err != nil {
				return err
			}
			if flags.drainTimeout < 0 {
				return newUsageErrorf("--drain must not be negative, got %v", flags.drainTimeout)
			}
			config, err := flags.buildConfig(a)
			if err != nil {
				return err
			}
			service, err := server.OpenWorkerService(ctx, client.Conn(), config)
			if err != nil {
				return err
			}
			defer service.Close()
			return service.Run(ctx)
		},
	}
	flags.addFlags(a, cmd)
	return cmd
}

func (f *workerFlags) addFlags(a *app, cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringSliceVar(&f.profileNames, "profiles", nil,
		"comma-separated `PROFILES` to serve (default all whose image is built)")
	flags.IntVar(&f.slots, "slots", 0, "run up to `N` jobs concurrently (default based on available CPUs and memory)")
	flags.IntVar(&f.maxIdleContainers, "warm", 0, "keep at most `N` idle containers per profile (default --slots)")
	flags.DurationVar(&f.drainTimeout, "drain", worker.DefaultDrain,
		"`TIME` to wait for running jobs after SIGTERM, before they are requeued")
	flags.StringVar(&f.metricsAddress, "metrics", "",
		"listen `ADDRESS` for /metrics, /healthz and /readyz, or off (default "+worker.DefaultAddress+")")
	flags.IntVar(&a.queueConfig.Replicas, "replicas", 0, "keep `N` replicas of the queue (default 3 on a cluster)")
	flags.Var(textFlag{(*job.Duration)(&a.queueConfig.ResultTTL)}, "result-ttl",
		fmt.Sprintf("retention `TIME` of results (default %v)", queue.DefaultResultTTL))
	flags.Int64Var(&a.queueConfig.MaxQueued, "max-queued", 0,
		fmt.Sprintf("reject new jobs when `N` are queued (default %d)", queue.DefaultMaxQueued))
	_ = cmd.RegisterFlagCompletionFunc("profiles", a.completeProfiles)
}

func (f *workerFlags) buildConfig(a *app) (server.WorkerServiceConfig, error) {
	if f.slots < 0 {
		return server.WorkerServiceConfig{}, newUsageErrorf("--slots must not be negative, got %d", f.slots)
	}
	if f.maxIdleContainers < 0 {
		return server.WorkerServiceConfig{}, newUsageErrorf("--warm must not be negative, got %d", f.maxIdleContainers)
	}
	workerConfig, err := a.buildWorkerConfig(f.workerOptions)
	if err != nil {
		return server.WorkerServiceConfig{}, err
	}
	return server.WorkerServiceConfig{
		WorkerConfig:      workerConfig,
		Queue:             a.queueConfig.Settings,
		SkipMissingImages: len(f.profileNames) == 0,
		DrainTimeout:      f.drainTimeout,
		MetricsAddress:    f.metricsAddress,
	}, nil
}
