package doctor

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"os"
)

// canarySet holds host resources that must be inaccessible to every job.
type canarySet struct {
	// name is the name of both the environment variable and the abstract Unix socket.
	name           string
	filePath       string
	commandLineHex string
	tcpListener    net.Listener
	unixListener   net.Listener
}

// newCanarySet creates the canaries. Call it before the runner starts, so that a faulty runner can inherit them.
func newCanarySet() (_ *canarySet, err error) {
	c := &canarySet{name: "GLOVEBOX_CANARY_" + rand.Text()}
	defer func() {
		if err != nil {
			c.Close()
			err = fmt.Errorf("create canaries: %w", err)
		}
	}()
	file, err := os.CreateTemp("", "glovebox-canary-")
	if err != nil {
		return nil, err
	}
	c.filePath = file.Name()
	commandLine, readErr := os.ReadFile("/proc/self/cmdline")
	c.commandLineHex = hex.EncodeToString(commandLine)
	var tcpErr, unixErr error
	c.tcpListener, tcpErr = net.Listen("tcp", "127.0.0.1:0")
	c.unixListener, unixErr = net.Listen("unix", "@"+c.name)
	setenvErr := os.Setenv(c.name, "1")
	return c, errors.Join(file.Close(), readErr, tcpErr, unixErr, setenvErr)
}

// Close removes the canaries.
func (c *canarySet) Close() {
	for _, listener := range []net.Listener{c.tcpListener, c.unixListener} {
		if listener != nil {
			listener.Close()
		}
	}
	os.Remove(c.filePath)
	os.Unsetenv(c.name)
}
