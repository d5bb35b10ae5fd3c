//go:build linux

// Package service starts the glovebox processes that the benchmarks measure, and calls them.
// It trusts its callers and those processes.
package service

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v7"
)

const (
	startupTimeout = time.Minute
	dialInterval   = 50 * time.Millisecond
)

// Group is a set of child processes that share a temporary directory.
type Group struct {
	GloveboxPath, TempDir string
	// Processes has a goroutine for each child, which ends with the child.
	Processes sync.WaitGroup

	ctx    context.Context
	cancel context.CancelFunc
}

// DefineGloveboxFlag defines the flag that selects the executable to measure.
func DefineGloveboxFlag() *string {
	defaultPath := filepath.Join(cmp.Or(os.Getenv("GLOVEBOX_TOOLS"), "bin"), "glovebox")
	return flag.String("glovebox", defaultPath, "`path` of the executable to measure")
}

// NewGroup returns an empty group. The caller must call Close.
func NewGroup(ctx context.Context, gloveboxPath string) (*Group, error) {
	tempDir, err := os.MkdirTemp("", "glovebox-bench")
	if err != nil {
		return nil, err
	}
	group := &Group{GloveboxPath: gloveboxPath, TempDir: tempDir}
	group.ctx, group.cancel = context.WithCancel(ctx)
	return group, nil
}

// Context returns a context that is done once Close is called.
func (g *Group) Context() context.Context { return g.ctx }

// Close terminates the processes, waits for them, and removes the directory.
func (g *Group) Close() {
	g.cancel()
	g.Processes.Wait()
	_ = os.RemoveAll(g.TempDir)
}

// NewCommand returns a command that gets SIGTERM when the group is closed.
func (g *Group) NewCommand(name string, args ...string) *exec.Cmd {
	command := exec.CommandContext(g.ctx, name, args...)
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	return command
}

// StartProcess starts command, and sets p.PID.
func (g *Group) StartProcess(p *Process, command *exec.Cmd) error {
	if err := command.Start(); err != nil {
		return err
	}
	p.PID = command.Process.Pid
	g.Processes.Go(func() { _ = command.Wait() }) // If the process fails, the next call to it returns an error.
	return nil
}

// StartServer starts the command that newServerCommand returns for a free port, and waits until the port is open.
func (g *Group) StartServer(p *Process, newServerCommand func(port string) *exec.Cmd) (address string, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	address = listener.Addr().String()
	command := newServerCommand(strings.TrimPrefix(address, "127.0.0.1:"))
	if err := errors.Join(listener.Close(), g.StartProcess(p, command)); err != nil {
		return "", err
	}
	conn, err := backoff.Retry(g.ctx, func() (net.Conn, error) { return net.Dial("tcp", address) },
		backoff.WithBackOff(backoff.NewConstantBackOff(dialInterval)), backoff.WithMaxElapsedTime(startupTimeout))
	if err != nil {
		return "", fmt.Errorf("connect to %s within %v: %w", address, startupTimeout, backoff.LastError(err))
	}
	return address, conn.Close()
}

// StartServe starts `glovebox serve` for profiles, and returns a client for a user of each tenant.
func (g *Group) StartServe(p *Process, profiles string, tenants ...string) ([]*Client, error) {
	dataDirectory := filepath.Join(g.TempDir, "data")
	clients := make([]*Client, len(tenants))
	for i, tenant := range tenants {
		key, err := g.NewCommand(g.GloveboxPath,
			"keys", "create", "--data", dataDirectory, "--tenant", tenant, "--user", tenant).Output()
		if err != nil {
			return nil, fmt.Errorf("create a key for tenant %s: %w", tenant, err)
		}
		clients[i] = &Client{ctx: g.ctx, apiKey: strings.TrimSpace(string(key))}
	}
	address, err := g.StartServer(p, func(port string) *exec.Cmd {
		return g.NewCommand(g.GloveboxPath, "serve", "--data", dataDirectory, "--listen", "127.0.0.1:"+port,
			"--profiles", profiles, "--metrics", "off")
	})
	for _, client := range clients {
		client.baseURL = "http://" + address + "/v1/"
	}
	return clients, err
}
