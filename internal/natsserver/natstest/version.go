package natstest

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"sync/atomic"

	"github.com/nats-io/nats-server/v2/server"
)

// VersionedServer is a nats.InProcessConnProvider whose connections announce Version instead of the server's.
type VersionedServer struct {
	Server  *server.Server
	Version atomic.Pointer[string]
}

// NewVersionedServer returns a provider of connections to natsServer that announce version.
func NewVersionedServer(natsServer *server.Server, version string) *VersionedServer {
	versioned := &VersionedServer{Server: natsServer}
	versioned.Version.Store(&version)
	return versioned
}

// InProcessConn implements nats.InProcessConnProvider.
func (s *VersionedServer) InProcessConn() (net.Conn, error) {
	conn, err := s.Server.InProcessConn()
	if err != nil {
		return nil, err
	}
	return &rewritingConn{Conn: conn, reader: bufio.NewReader(conn), version: *s.Version.Load()}, nil
}

// rewritingConn replaces the version in each INFO line.
type rewritingConn struct {
	net.Conn
	reader  *bufio.Reader
	version string
	unread  bytes.Reader
}

func (c *rewritingConn) Read(buffer []byte) (int, error) {
	if c.unread.Len() == 0 {
		line, err := c.reader.ReadBytes('\n')
		if err != nil {
			return 0, io.EOF
		}
		if bytes.HasPrefix(line, []byte("INFO ")) {
			line = bytes.Replace(line, []byte(server.VERSION), []byte(c.version), 1)
		}
		c.unread.Reset(line)
	}
	return c.unread.Read(buffer)
}
