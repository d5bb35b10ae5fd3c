package server

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/nats-io/nats.go"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/gateway/mcpapi"
	"github.com/glovebox/glovebox/gateway/sandbox"
	"github.com/glovebox/glovebox/internal/natsserver"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/profiles"
	"github.com/glovebox/glovebox/queue"
)

const (
	// localUser is the credential, tenant, user and role of the MCP client that started the process.
	localUser = "local"
	// ephemeralCallRetention is the gateway's CallRetention if there is no data directory.
	ephemeralCallRetention = 30 * time.Minute
)

// MCPConfig configures ServeMCP.
type MCPConfig struct {
	// Client runs the jobs.
	Client     *queue.Client
	ProfileSet *profiles.Set
	// ReadableDirectories are absolute paths whose files the tools may read.
	ReadableDirectories []string
	// MaxOutput is the size at which the text of a response is truncated.
	MaxOutput job.Size
	// DataDirectory stores the gateway's state. If it is empty, the state is discarded on exit.
	DataDirectory DataDirectory
	Queue         queue.Settings
	Version       string
	Logger        *slog.Logger
}

// ServeMCP serves one MCP client on stdin and stdout, until it disconnects or ctx is done.
//
// The gateway's state is always on an embedded NATS server, even if config.Client
// is remote, so that the streams of the remote gateways are not reconfigured.
func ServeMCP(ctx context.Context, config MCPConfig) error {
	if config.DataDirectory == "" {
		state, err := startEmbeddedQueue(ctx, natsserver.Config{Logger: config.Logger}, config.Queue)
		if err != nil {
			return err
		}
		defer state.Close()
		return runMCPSession(ctx, state.client.Conn(), config)
	}
	state, err := config.DataDirectory.startSharedQueue(ctx, config.Queue, "", config.Logger)
	if err != nil {
		return err
	}
	defer state.Close()
	config.Queue = state.settings
	return runMCPSession(ctx, state.client.Conn(), config)
}

func runMCPSession(ctx context.Context, stateConn *nats.Conn, config MCPConfig) error {
	core, err := gateway.New(ctx, stateConn, buildMCPGatewayConfig(config))
	if err != nil {
		return err
	}
	// No result can be fetched after the client disconnects, so Close gets a canceled context and does not drain.
	sessionCtx, cancelSession := context.WithCancel(ctx)
	closeErrors := make(chan error, 1)
	context.AfterFunc(sessionCtx, func() { closeErrors <- core.Close(sessionCtx) })
	transport := &mcp.StdioTransport{MaxLineLength: mcpapi.MaxMessageBytes}
	err = mcpapi.NewServer(core, config.Version, localUser).Run(sessionCtx, transport)
	cancelSession()
	return errors.Join(err, <-closeErrors)
}

func buildMCPGatewayConfig(config MCPConfig) gateway.Config {
	toolOptions := sandbox.Options{
		Runner:       config.Client,
		Profiles:     config.ProfileSet,
		Directories:  config.ReadableDirectories,
		ShowFailures: true,
	}
	runCode := sandbox.RunCode(toolOptions)
	runCode.MaxOutput = config.MaxOutput
	parseAttachment := sandbox.ParseAttachment(toolOptions)
	parseAttachment.MaxOutput = config.MaxOutput
	gatewayConfig := gateway.Config{
		Tools: []gateway.Definition{runCode, parseAttachment},
		Roles: map[string][]string{localUser: {runCode.Permission, parseAttachment.Permission}},
		Tasks: map[string][]string{gateway.DefaultTask: {runCode.Name, parseAttachment.Name}},
		// Only the parent process can write to stdin, so no further authentication is needed.
		Verify: func(context.Context, string) (gateway.Identity, error) {
			return gateway.Identity{Tenant: localUser, User: localUser, Roles: []string{localUser}}, nil
		},
		Storage: NewGatewayStorage(config.Queue),
		Logger:  config.Logger,
	}
	if config.DataDirectory == "" {
		gatewayConfig.CallRetention = ephemeralCallRetention
	}
	return gatewayConfig
}
