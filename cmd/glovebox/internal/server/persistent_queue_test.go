package server

import (
	"testing"
	"time"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/queue"
)

func TestRaiseResultTTL_FollowsCallRetentionAndNeverLowers(t *testing.T) {
	const day = 24 * time.Hour
	directory := newDataDirectory(t)
	for _, step := range []struct{ resultTTL, callRetention, expected time.Duration }{
		{0, time.Hour, day},
		{0, 7 * day, 7 * day},
		{0, 2 * day, 7 * day},
		{time.Hour, 8 * day, time.Hour},
		{0, 0, 8 * day}, // The stored retention applies.
	} {
		settings := queue.Settings{Prefix: "team", ResultTTL: step.resultTTL}
		shared := testutil.Must(directory.startSharedQueue(t.Context(), settings, "", discardLogger))
		testutil.RequireNoError(t, shared.raiseResultTTL(t.Context(), step.callRetention))
		testutil.AssertEqual(t, testutil.Must(shared.client.FetchResultTTL(t.Context())), step.expected)
		core := testutil.Must(gateway.New(t.Context(), shared.client.Conn(), gateway.Config{
			CallRetention: step.callRetention, Storage: NewGatewayStorage(settings), Logger: discardLogger,
		}))
		testutil.RequireNoError(t, core.Close(t.Context()))
		shared.Close()
	}
}

func TestStartQueue_KeepsPrefixOfLastServer(t *testing.T) {
	directory := newDataDirectory(t)
	for _, prefix := range []string{"team", ""} {
		shared := testutil.Must(directory.startSharedQueue(t.Context(), queue.Settings{Prefix: prefix}, "", discardLogger))
		testutil.AssertEqual(t, testutil.Must(directory.ReadContact()).Prefix, "team")
		shared.Close()
	}
	connection := testutil.Must(directory.JoinServer(t.Context(), queue.Settings{}, discardLogger))
	defer connection.Close()
	testutil.AssertEqual(t, connection.Settings.Prefix, "team")
}
