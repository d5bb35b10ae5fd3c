package server

import (
	"context"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/internal/natsserver/natstest"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/queue"
)

// useStore calls use with the store of directory, as the keys command does.
func useStore(t *testing.T, directory DataDirectory, use func(*gateway.Store)) {
	t.Helper()
	connection, err := directory.JoinServer(t.Context(), queue.Settings{}, discardLogger)
	testutil.RequireNoError(t, err)
	defer connection.Close()
	store, err := gateway.OpenStore(t.Context(), connection.Conn, gateway.Storage{})
	testutil.RequireNoError(t, err)
	use(store)
}

func TestDataDirectory_FullDiskAllowsRevocationAndStart(t *testing.T) {
	t.Parallel()
	disk := natstest.MountDisk(t, 32)
	directory := DataDirectory(filepath.Join(disk, "data"))
	var tokens []string
	useStore(t, directory, func(store *gateway.Store) {
		for range 2 {
			token, _, err := store.CreateKey(t.Context(), gateway.Identity{Tenant: "acme", User: "ann"}, 0)
			testutil.RequireNoError(t, err)
			tokens = append(tokens, token)
		}
	})
	revokeOnFullDisk := func(token string) {
		natstest.FillDisk(t, disk)
		useStore(t, directory, func(store *gateway.Store) {
			_, err := store.RevokeKey(t.Context(), token)
			testutil.RequireNoError(t, err)
		})
	}
	revokeOnFullDisk(tokens[0])

	freeSpace := natstest.FillDisk(t, disk)
	shared, err := directory.startSharedQueue(t.Context(), queue.Settings{}, "", discardLogger)
	testutil.RequireNoError(t, err)
	defer shared.Close()
	ctx, cancel := context.WithCancel(t.Context())
	gatewayURL, serveErrors := serveGateway(ctx, t, shared.client)
	defer func() {
		cancel()
		testutil.RequireNoError(t, testutil.Receive(t, serveErrors))
	}()
	statusCode, body := getHealth(t, gatewayURL)
	testutil.AssertEqual(t, statusCode, http.StatusServiceUnavailable)
	testutil.AssertContains(t, body, "the disk is full")
	revokeOnFullDisk(tokens[1])

	freeSpace()
	testutil.WaitUntil(t, "the gateway is healthy", func() bool {
		statusCode, _ := getHealth(t, gatewayURL)
		return statusCode == http.StatusOK
	})
	useStore(t, directory, func(store *gateway.Store) {
		testutil.AssertEqual(t, len(testutil.Must(store.Keys(t.Context()))), 0)
		revocationCount := 0
		query := gateway.AuditQuery{Event: gateway.EventKeyRevoked}
		testutil.RequireNoError(t, store.Audit(t.Context(), query, func(gateway.AuditRecord) error {
			revocationCount++
			return nil
		}))
		testutil.AssertEqual(t, revocationCount, 2)
	})
}
