package natsutil_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/internal/natsutil"
	"github.com/glovebox/glovebox/internal/testutil"
)

const (
	bucketName     = "TEST"
	maxObjectBytes = 8 << 20
)

func newBucket(client *natsutil.Client) *natsutil.Bucket {
	spec := natsutil.StreamSpec{Config: natsutil.NewBucketStreamConfig(bucketName, time.Hour)}
	return client.NewBucket(spec, maxObjectBytes)
}

func countChunkSubjects(t *testing.T, client *natsutil.Client) int {
	t.Helper()
	stream := testutil.Must(client.JetStream().Stream(t.Context(), "OBJ_"+bucketName))
	info := testutil.Must(stream.Info(t.Context(), jetstream.WithSubjectFilter("$O."+bucketName+".C.>")))
	return len(info.State.Subjects)
}

func assertContent(t *testing.T, actual, expected []byte) {
	t.Helper()
	if !bytes.Equal(actual, expected) {
		t.Errorf("expected %d bytes (%.20q), got %d bytes (%.20q)", len(expected), expected, len(actual), actual)
	}
}

func TestBucket_PutIsReadableByObjectStore(t *testing.T) {
	client := newClient(t, &server.Options{})
	bucket := newBucket(client)
	// The large part exceeds the upload window.
	for _, parts := range [][][]byte{nil, {[]byte("a"), nil, bytes.Repeat([]byte("01234"), 1<<20), []byte("z")}} {
		name := testutil.Must(bucket.Put(t.Context(), "object", parts...))
		store := testutil.Must(client.JetStream().ObjectStore(t.Context(), bucketName))
		assertContent(t, testutil.Must(store.GetBytes(t.Context(), name)), bytes.Join(parts, nil))
		assertContent(t, testutil.Must(bucket.Get(t.Context(), name)), bytes.Join(parts, nil))
	}
}

func TestBucket_ReadsAndDeletesObjectStoreObjects(t *testing.T) {
	client := newClient(t, &server.Options{})
	store := testutil.Must(client.JetStream().CreateObjectStore(t.Context(), jetstream.ObjectStoreConfig{
		Bucket: bucketName,
	}))
	content := bytes.Repeat([]byte("01234"), 100_000)
	testutil.Must(store.PutBytes(t.Context(), "object", content))

	bucket := newBucket(client)
	assertContent(t, testutil.Must(bucket.Get(t.Context(), "object")), content)
	testutil.RequireNoError(t, bucket.Delete(t.Context(), "object"))
	_, err := bucket.Get(t.Context(), "object")
	testutil.RequireErrorIs(t, err, jetstream.ErrObjectNotFound)
	testutil.AssertEqual(t, countChunkSubjects(t, client), 0)
}

func TestBucket_PutDoesNotOverwrite(t *testing.T) {
	bucket := newBucket(newClient(t, &server.Options{}))
	// The name is longer than any that the queue derives from a job ID.
	name := strings.Repeat("n", 1000)
	firstName := testutil.Must(bucket.Put(t.Context(), name, []byte("first")))
	secondName := testutil.Must(bucket.Put(t.Context(), name, []byte("second")))
	testutil.AssertEqual(t, firstName, name)
	assertContent(t, testutil.Must(bucket.Get(t.Context(), firstName)), []byte("first"))
	assertContent(t, testutil.Must(bucket.Get(t.Context(), secondName)), []byte("second"))
}

func TestBucket_DeleteRemovesInterruptedUpload(t *testing.T) {
	client := newClient(t, &server.Options{})
	bucket := newBucket(client)
	testutil.RequireNoError(t, bucket.EnsureStream(t.Context(), time.Minute))
	// A chunk of "object" with no metadata. Stored upload IDs may end with a NUID, as here, or a UUID.
	const chunkSubject = "$O." + bucketName + ".C.b2JqZWN0.4ZJ0R1cU8PqYw2mXk7TbLs"
	testutil.Must(client.JetStream().Publish(t.Context(), chunkSubject, []byte("chunk")))
	testutil.RequireEqual(t, countChunkSubjects(t, client), 1)
	testutil.RequireNoError(t, bucket.Delete(t.Context(), "object"))
	testutil.AssertEqual(t, countChunkSubjects(t, client), 0)
}

func TestBucket_GetFromMissingBucketIsNotFound(t *testing.T) {
	_, err := newBucket(newClient(t, &server.Options{})).Get(t.Context(), "object")
	testutil.RequireErrorIs(t, err, jetstream.ErrObjectNotFound)
}

func TestBucket_GetRejectsOversizedObject(t *testing.T) {
	spec := natsutil.StreamSpec{Config: natsutil.NewBucketStreamConfig(bucketName, time.Hour)}
	bucket := newClient(t, &server.Options{}).NewBucket(spec, 4)
	testutil.Must(bucket.Put(t.Context(), "object", []byte("12345")))
	_, err := bucket.Get(t.Context(), "object")
	actual, _ := errors.AsType[*natsutil.ObjectTooLargeError](err)
	testutil.AssertEqual(t, actual, &natsutil.ObjectTooLargeError{Size: 5, Limit: 4})
}

func TestBucket_PutIntoFullBucketLeavesNoChunks(t *testing.T) {
	client := newClient(t, &server.Options{})
	config := natsutil.NewBucketStreamConfig(bucketName, time.Hour)
	config.MaxBytes = 300 << 10
	bucket := client.NewBucket(natsutil.StreamSpec{Config: config}, maxObjectBytes)
	_, err := bucket.Put(t.Context(), "object", make([]byte, 512<<10))
	if !natsutil.IsFull(err) || errors.Is(err, natsutil.ErrUnavailable) {
		t.Fatalf("expected a storage limit error with no retry, got %v", err)
	}
	testutil.AssertEqual(t, countChunkSubjects(t, client), 0)
}
