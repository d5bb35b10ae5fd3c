//go:build cgo

package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/glovebox/glovebox/cmd/glovebox/internal/server"
)

// serveFlags holds the flags of the serve command.
type serveFlags struct {
	gateway       gatewayFlags
	worker        workerFlags
	dataDirectory server.DataDirectory
}

func newServeCommand(a *app) *cobra.Command {
	var flags serveFlags
	cmd := &cobra.Command{
		Use:   "serve --data DIR",
		Short: "Run NATS, a worker and the gateway in one process",
		Long: `Run NATS, a worker and the gateway in one process, with all state in one directory.
The commands keys, approvals, audit, status, submit, result and cancel accept the
same --data.`,
		Example: `  export GLOVEBOX_KEY=$(glovebox keys create --data ./data --user me)
  glovebox serve --data ./data &
  curl -H "Authorization: Bearer $GLOVEBOX_KEY" localhost:8080/v1/tools/run_code \
    -d '{"language": "python", "code": "print(6 * 7)"}'`,
		Args:        cobra.NoArgs,
		Annotations: map[string]string{serviceAnnotation: ""},
		RunE:        func(cmd *cobra.Command, _ []string) error { return a.runStandalone(cmd.Context(), flags) },
	}
	flags.gateway.addFlags(cmd)
	flags.worker.addFlags(a, cmd)
	addDataFlag(cmd, &flags.dataDirectory, "store all state in `DIR`")
	_ = cmd.Flags().MarkHidden("replicas")
	return cmd
}

func (a *app) runStandalone(ctx context.Context, flags serveFlags) error {
	if flags.dataDirectory == "" {
		return newUsageErrorf("--data is required; set it to a directory for the keys, queue and audit log")
	}
	if a.isRemote() {
		return newUsageErrorf("serve embeds its own NATS server; " +
			"unset --nats and GLOVEBOX_NATS, or run glovebox gateway and glovebox worker")
	}
	flags.gateway.drainTimeout = flags.worker.drainTimeout // --drain applies to the gateway, which drains first.
	gatewayConfig, err := flags.gateway.buildConfig(a)
	if err != nil {
		return err
	}
	gatewayConfig.CreateKeyCommand += " --data " + string(flags.dataDirectory)
	workerConfig, err := flags.worker.buildConfig(a)
	if err != nil {
		return err
	}
	return server.RunStandalone(ctx, server.StandaloneConfig{
		DataDirectory: flags.dataDirectory,
		Gateway:       gatewayConfig,
		Worker:        workerConfig,
	})
}
