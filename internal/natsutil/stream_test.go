package natsutil_test

import (
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/internal/natsutil"
	"github.com/glovebox/glovebox/internal/testutil"
)

func newStreamConfig(maxMessages int64) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: "TEST", Subjects: []string{"test.*"}, MaxMsgs: maxMessages, Discard: jetstream.DiscardNew,
	}
}

func ensureStream(t *testing.T, client *natsutil.Client, spec natsutil.StreamSpec) jetstream.Stream {
	t.Helper()
	stream, err := client.EnsureStream(t.Context(), spec)
	testutil.RequireNoError(t, err)
	return stream
}

func TestEnsureStream_ChangesExistingStreamOnlyOnRequest(t *testing.T) {
	setMaxAge := func(config *jetstream.StreamConfig) { config.MaxAge = time.Hour }
	for name, test := range map[string]struct {
		spec                natsutil.StreamSpec
		expectedMaxMessages int64
		expectedMaxAge      time.Duration
	}{
		"open":   {natsutil.StreamSpec{Config: newStreamConfig(2)}, 1, 0},
		"update": {natsutil.StreamSpec{Config: newStreamConfig(2), Update: setMaxAge}, 1, time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			client := newClient(t, &server.Options{})
			ensureStream(t, client, natsutil.StreamSpec{Config: newStreamConfig(1)})
			actual := ensureStream(t, client, test.spec).CachedInfo().Config
			testutil.AssertEqual(t, actual.MaxMsgs, test.expectedMaxMessages)
			testutil.AssertEqual(t, actual.MaxAge, test.expectedMaxAge)
			testutil.AssertEqual(t, actual.AllowDirect, true)
		})
	}
}

func TestEnsureStream_UnchangedConfigNeedsNoUpdatePermission(t *testing.T) {
	permissions := &server.Permissions{Publish: &server.SubjectPermission{Deny: []string{"$JS.API.STREAM.UPDATE.*"}}}
	client := newClient(t, &server.Options{
		NoAuthUser: "caller", Users: []*server.User{{Username: "caller", Permissions: permissions}},
	})
	spec := natsutil.StreamSpec{
		Config: newStreamConfig(1), Update: func(config *jetstream.StreamConfig) { config.MaxMsgs = 1 },
	}
	ensureStream(t, client, spec)
	ensureStream(t, client, spec)
}

func TestEnsureStream_SingleServerWithClusterNameGetsOneReplica(t *testing.T) {
	client := newClient(t, &server.Options{Cluster: server.ClusterOpts{Name: "single"}})
	testutil.RequireEqual(t, client.Conn().ConnectedClusterName(), "single")
	spec := natsutil.StreamSpec{Config: newStreamConfig(1)}
	for range 2 { // The second iteration finds an existing stream.
		actual := ensureStream(t, client, spec).CachedInfo().Config
		testutil.AssertEqual(t, actual.Replicas, 1)
		testutil.AssertEqual(t, actual.AllowDirect, true)
	}
}

func TestEnsureStream_ExplicitReplicasHaveNoFallback(t *testing.T) {
	client := newClient(t, &server.Options{Cluster: server.ClusterOpts{Name: "single"}})
	config := newStreamConfig(1)
	config.Replicas = 3
	_, err := client.EnsureStream(t.Context(), natsutil.StreamSpec{Config: config})
	testutil.AssertErrorContains(t, err, "stream TEST", "replicas")
}

func TestPublishMessage_ConflictAndFullAreDistinct(t *testing.T) {
	client := newClient(t, &server.Options{})
	ensureStream(t, client, natsutil.StreamSpec{Config: newStreamConfig(1)})
	classifyPublish := func(subject string) [2]bool {
		_, err := client.PublishMessage(t.Context(), nats.NewMsg(subject), jetstream.WithExpectLastSequencePerSubject(0))
		return [2]bool{natsutil.IsSequenceConflict(err), natsutil.IsFull(err)}
	}
	testutil.AssertEqual(t, classifyPublish("test.a"), [2]bool{false, false})
	testutil.AssertEqual(t, classifyPublish("test.a"), [2]bool{true, false})
	testutil.AssertEqual(t, classifyPublish("test.b"), [2]bool{false, true})
}

func TestGetLastMessage_ReturnsNewestOrNil(t *testing.T) {
	client := newClient(t, &server.Options{})
	stream := ensureStream(t, client, natsutil.StreamSpec{Config: newStreamConfig(2)})
	testutil.AssertEqual(t, testutil.Must(client.GetLastMessage(t.Context(), stream, "test.*")), nil)
	for _, subject := range []string{"test.a", "test.b"} {
		testutil.Must(client.PublishMessage(t.Context(), nats.NewMsg(subject)))
	}
	testutil.AssertEqual(t, testutil.Must(client.GetLastMessage(t.Context(), stream, "test.*")).Subject, "test.b")
}
