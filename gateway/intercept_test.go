package gateway_test

import (
	"net"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/glovebox/glovebox/gateway/internal/gatewaytest"
	"github.com/glovebox/glovebox/internal/testutil"
)

// interceptedSocket is the socket of a NATS client, with a hook before each write.
type interceptedSocket struct {
	net.Conn
	beforeWrite func(socket net.Conn, data []byte)
}

// connectWithInterceptor returns a connection to env's server. beforeWrite can delay or modify each write.
func connectWithInterceptor(t *testing.T, env *gatewaytest.Env, beforeWrite func(net.Conn, []byte)) *nats.Conn {
	t.Helper()
	socket := &interceptedSocket{testutil.Must(env.Connect().Opts.InProcessServer.InProcessConn()), beforeWrite}
	conn := testutil.Must(nats.Connect("", nats.InProcessServer(socket), nats.NoReconnect()))
	t.Cleanup(conn.Close)
	return conn
}

func (s *interceptedSocket) InProcessConn() (net.Conn, error) { return s, nil }

func (s *interceptedSocket) Write(data []byte) (int, error) {
	s.beforeWrite(s.Conn, data)
	return s.Conn.Write(data)
}
