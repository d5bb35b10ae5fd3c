package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/glovebox/glovebox/cmd/glovebox/internal/server"
	"github.com/glovebox/glovebox/gateway/configfile"
	"github.com/glovebox/glovebox/queue"
)

const defaultGatewayDrainTimeout = 30 * time.Second

// gatewayFlags holds the flags that the gateway and serve commands share.
type gatewayFlags struct {
	configFile     string
	listenAddress  string
	allowPlaintext bool
	drainTimeout   time.Duration
}

func newGatewayCommand(a *app) *cobra.Command {
	var flags gatewayFlags
	cmd := &cobra.Command{
		Use:   "gateway",
		Short: "Serve run_code and parse_attachment over HTTP and MCP to authenticated callers",
		Long: `Serve run_code and parse_attachment over HTTP and MCP. Each call is authorized,
rate-limited and audited, and then sent to the workers at --nats. Any number of
gateway replicas can share one NATS server.`,
		Example:     "  glovebox gateway --nats nats://127.0.0.1:4222 --config gateway.yaml",
		Args:        cobra.NoArgs,
		Annotations: map[string]string{serviceAnnotation: ""},
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			config, err := flags.buildConfig(a)
			if err != nil {
				return err
			}
			httpGateway, err := server.OpenGateway(ctx, config)
			if err != nil {
				return err
			}
			defer httpGateway.Close()
			client, err := a.connectRemoteQueue(ctx, queue.RoleGateway)
			if err != nil {
				return err
			}
			return httpGateway.Serve(ctx, client)
		},
	}
	flags.addFlags(cmd)
	cmd.Flags().DurationVar(&flags.drainTimeout, "drain", defaultGatewayDrainTimeout,
		"`TIME` to wait for running calls after SIGTERM")
	cmd.Flags().IntVar(&a.queueConfig.Replicas, "replicas", 0,
		"keep `N` replicas of the gateway's state (default 3 on a cluster)")
	return cmd
}

// addFlags registers all flags except --drain, whose default differs between the two commands.
func (f *gatewayFlags) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.configFile, "config", "", "YAML configuration `FILE` for roles, tasks, limits, JWT and TLS")
	flags.StringVar(&f.listenAddress, "listen", "", "listen `ADDRESS` (default "+configfile.DefaultListen+")")
	flags.BoolVar(&f.allowPlaintext, "plaintext", false,
		"allow a non-loopback address without TLS, for use behind a TLS-terminating proxy")
}

func (f *gatewayFlags) buildConfig(a *app) (server.GatewayConfig, error) {
	profileSet, err := a.loadProfiles()
	if err != nil {
		return server.GatewayConfig{}, err
	}
	return server.GatewayConfig{
		ConfigFile:       f.configFile,
		ListenAddress:    f.listenAddress,
		AllowPlaintext:   f.allowPlaintext,
		DrainTimeout:     f.drainTimeout,
		CreateKeyCommand: "glovebox keys create --user NAME",
		ProfileSet:       profileSet,
		Storage:          server.NewGatewayStorage(a.queueConfig.Settings),
		Version:          getVersion(),
		Logger:           a.log,
	}, nil
}
