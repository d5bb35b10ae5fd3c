//go:build cgo

package server

import (
	"net"
	"syscall"
	"testing"

	"github.com/glovebox/glovebox/internal/testutil"
)

// reserveAddress returns a loopback address that is in use until the test ends.
func reserveAddress(t *testing.T) string {
	t.Helper()
	listener := testutil.Must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	return listener.Addr().String()
}

func TestListenForMetrics_DefaultAddressInUseSelectsFreePort(t *testing.T) {
	listener, err := listenForMetrics("", reserveAddress(t), discardLogger)
	testutil.RequireNoError(t, err)
	defer listener.Close()
	testutil.AssertContains(t, listener.Addr().String(), "127.0.0.1:")
}

func TestListenForMetrics_ExplicitAddressInUseFails(t *testing.T) {
	_, err := listenForMetrics(reserveAddress(t), "127.0.0.1:0", discardLogger)
	requireErrorType[*MetricsListenError](t, err)
	testutil.RequireErrorIs(t, err, syscall.EADDRINUSE)
}
