//go:build linux

package main

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/glovebox/glovebox/bench/internal/service"
	"github.com/glovebox/glovebox/queue"
)

// services are the long-lived processes that the transports call.
type services struct {
	*service.Group

	queueClient *queue.Client
	httpClient  *service.Client
	batchStdin  io.Writer
	batchStdout *bufio.Reader
	mcpSession  *mcp.ClientSession

	// cli is the latest command of runCLI.
	client, natsServer, worker, serve, batch, mcp, cli service.Process
}

func newServices(group *service.Group) *services {
	s := &services{Group: group}
	s.client = service.Process{Name: "client", PID: os.Getpid()}
	s.natsServer.Name, s.worker.Name, s.serve.Name = "nats-server", "worker", "serve"
	s.batch.Name, s.mcp.Name, s.cli.Name = "batch", "mcp", "glovebox"
	return s
}

func (s *services) startAll() error {
	return errors.Join(s.startQueue(), s.startHTTPServer(), s.startBatch(), s.startMCP())
}

func (s *services) startQueue() error {
	address, err := s.StartServer(&s.natsServer, func(port string) *exec.Cmd {
		return s.NewCommand("nats-server", "-js", "-a", "127.0.0.1", "-p", port,
			"-sd", filepath.Join(s.TempDir, "nats"))
	})
	if err != nil {
		return err
	}
	if s.queueClient, err = queue.Connect(s.Context(), queue.Config{URL: address}); err != nil {
		return err
	}
	return s.StartProcess(&s.worker, s.NewCommand(s.GloveboxPath, "worker",
		"--nats", address, "--profiles", "python,parse", "--metrics", "off"))
}

func (s *services) startHTTPServer() error {
	clients, err := s.StartServe(&s.serve, "python,python-data,parse", "bench")
	if err == nil {
		s.httpClient = clients[0]
	}
	return err
}

func (s *services) startBatch() error {
	command := s.NewCommand(s.GloveboxPath, "batch")
	stdin, stdinErr := command.StdinPipe()
	stdout, stdoutErr := command.StdoutPipe()
	s.batchStdin = stdin
	s.batchStdout = bufio.NewReader(stdout)
	return errors.Join(stdinErr, stdoutErr, s.StartProcess(&s.batch, command))
}

func (s *services) startMCP() (err error) {
	command := exec.Command(s.GloveboxPath, "mcp", "--folder", s.TempDir)
	command.Stderr = os.Stderr
	mcpClient := mcp.NewClient(&mcp.Implementation{Name: "bench"}, nil)
	s.mcpSession, err = mcpClient.Connect(s.Context(), &mcp.CommandTransport{Command: command}, nil)
	if err == nil {
		s.mcp.PID = command.Process.Pid
		s.Processes.Go(func() {
			<-s.Context().Done()
			_ = s.mcpSession.Close()
		})
	}
	return err
}
