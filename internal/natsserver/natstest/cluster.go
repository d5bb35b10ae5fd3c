//go:build linux

// Package natstest runs real NATS servers on loopback, in process or as child processes. It is for tests and
// benchmarks only, and trusts its caller and the nats-server on PATH.
package natstest

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/nats-io/nats.go"
)

const (
	startTimeout      = 2 * time.Minute
	readyPollInterval = 50 * time.Millisecond
)

// Cluster is a single nats-server process, or several with routes to each other. A server's name is its index.
type Cluster struct {
	dataDirectory                   string
	clientAddresses, routeAddresses []string
	// servers has a nil element for each stopped server.
	servers []*exec.Cmd
}

// StartCluster runs size servers from the nats-server on PATH, with their data and logs in dataDirectory.
func StartCluster(dataDirectory string, size int) (*Cluster, error) {
	addresses, err := findFreeAddresses(2 * size)
	if err != nil {
		return nil, err
	}
	c := &Cluster{
		dataDirectory: dataDirectory, clientAddresses: addresses[:size], routeAddresses: addresses[size:],
		servers: make([]*exec.Cmd, size),
	}
	if err := c.StartStoppedServers(); err != nil {
		c.KillAllServers()
		return nil, err
	}
	return c, nil
}

// findFreeAddresses returns count unused loopback addresses. Their ports are below the kernel's ephemeral range,
// so that no client socket is assigned the port of a stopped server.
func findFreeAddresses(count int) (addresses []string, err error) {
	const (
		firstPort = 20_000
		portCount = 10_000
	)
	for offset := 0; len(addresses) < count && offset < portCount; offset++ {
		address := fmt.Sprint("127.0.0.1:", firstPort+(os.Getpid()*16+offset)%portCount)
		if listener, err := net.Listen("tcp", address); err == nil {
			addresses = append(addresses, address)
			listener.Close()
		}
	}
	if len(addresses) < count {
		return nil, fmt.Errorf("need %d free ports from port %d, found %d", count, firstPort, len(addresses))
	}
	return addresses, nil
}

// URL returns the comma-separated client URLs of all servers.
func (c *Cluster) URL() string { return formatURLList(c.clientAddresses) }

// ListPIDs returns the process IDs of the running servers.
func (c *Cluster) ListPIDs() (pids []int) {
	for _, server := range c.servers {
		if server != nil {
			pids = append(pids, server.Process.Pid)
		}
	}
	return pids
}

// StartStoppedServers starts each stopped server, and waits until JetStream responds on all servers.
func (c *Cluster) StartStoppedServers() error {
	for i, server := range c.servers {
		if server != nil {
			continue
		}
		server = exec.Command("nats-server", c.buildServerArgs(i)...)
		server.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		if err := server.Start(); err != nil {
			return err
		}
		c.servers[i] = server
	}
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	for _, address := range c.clientAddresses {
		_, err := backoff.Retry(ctx, func() (*nats.AccountInfo, error) { return getAccountInfo(address) },
			backoff.WithBackOff(backoff.NewConstantBackOff(readyPollInterval)))
		if err != nil {
			return fmt.Errorf("server %s is not ready after %v: %w", address, startTimeout, err)
		}
	}
	return nil
}

func (c *Cluster) buildServerArgs(index int) []string {
	name := strconv.Itoa(index)
	_, port, _ := strings.Cut(c.clientAddresses[index], ":")
	args := []string{
		"-js", "-n", name, "-a", "127.0.0.1", "-p", port,
		"-sd", filepath.Join(c.dataDirectory, name), "-l", filepath.Join(c.dataDirectory, name+".log"),
	}
	if len(c.servers) > 1 {
		args = append(args, "--cluster_name", "test",
			"--cluster", "nats://"+c.routeAddresses[index], "--routes", formatURLList(c.routeAddresses))
	}
	return args
}

func formatURLList(addresses []string) string { return "nats://" + strings.Join(addresses, ",nats://") }

func getAccountInfo(address string) (*nats.AccountInfo, error) {
	conn, err := nats.Connect(address)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	js, err := conn.JetStream(nats.MaxWait(time.Second))
	if err != nil {
		return nil, err
	}
	return js.AccountInfo()
}

// KillServer stops the server at index with SIGKILL.
func (c *Cluster) KillServer(index int) {
	if server := c.servers[index]; server != nil {
		_ = server.Process.Kill()
		_ = server.Wait() // Wait returns the signal as an error.
		c.servers[index] = nil
	}
}

// KillAllServers stops every server with SIGKILL. It does not delete their data.
func (c *Cluster) KillAllServers() {
	for i := range c.servers {
		c.KillServer(i)
	}
}
