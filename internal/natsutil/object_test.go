package natsutil_test

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/internal/natsutil"
	"github.com/glovebox/glovebox/internal/testutil"
)

// A server with a max_payload of smallPayloadBytes gives chunks of smallChunkBytes.
const smallPayloadBytes, smallChunkBytes = 16 << 10, 15 << 10

func generateRandomContent(size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(content) // Read never fails.
	return content
}

func newSmallChunkBucket(t *testing.T) (*natsutil.Client, *natsutil.Bucket) {
	t.Helper()
	client := newClient(t, &server.Options{MaxPayload: smallPayloadBytes})
	bucket := newBucket(client)
	testutil.RequireNoError(t, bucket.EnsureStream(t.Context(), time.Minute))
	return client, bucket
}

// putWithoutIndex stores an object as another NATS client does.
func putWithoutIndex(t *testing.T, client *natsutil.Client, meta jetstream.ObjectMeta, content []byte) {
	t.Helper()
	meta.Opts = &jetstream.ObjectMetaOptions{ChunkSize: smallChunkBytes}
	store := testutil.Must(client.JetStream().ObjectStore(t.Context(), bucketName))
	// The short first read gives chunks of different sizes, if the client does not fill them.
	testutil.Must(store.Put(t.Context(), meta, io.MultiReader(bytes.NewReader(content[:7]), bytes.NewReader(content[7:]))))
}

func readRange(t testing.TB, object *natsutil.Object, offset, length int) ([]byte, error) {
	t.Helper()
	return io.ReadAll(object.NewReader(t.Context(), int64(offset), int64(length)))
}

func countReplies(client *natsutil.Client, operation func()) int {
	initialCount := client.Conn().Stats().InMsgs
	operation()
	return int(client.Conn().Stats().InMsgs - initialCount)
}

func TestObject_ReadsRangesOfInterleavedUploads(t *testing.T) {
	_, bucket := newSmallChunkBucket(t)
	var uploads sync.WaitGroup
	sizes := []int{0, 1, smallChunkBytes, 20 * smallChunkBytes, 20*smallChunkBytes + 1, 30*smallChunkBytes - 1}
	for _, size := range sizes {
		uploads.Go(func() { testutil.Must(bucket.Put(t.Context(), fmt.Sprint(size), generateRandomContent(size))) })
	}
	uploads.Wait()
	for _, size := range sizes {
		object := testutil.Must(bucket.Open(t.Context(), fmt.Sprint(size)))
		testutil.RequireEqual(t, object.Size(), int64(size))
		assertContent(t, testutil.Must(readRange(t, object, 0, size)), generateRandomContent(size))
		offset, length := size/4, min(size/2, 2*smallChunkBytes)
		reader := object.NewReader(t.Context(), int64(offset), int64(length))
		testutil.RequireNoError(t, iotest.TestReader(reader, generateRandomContent(size)[offset:offset+length]))
		_, err := readRange(t, object, 1, size+1)
		testutil.AssertErrorContains(t, err, "outside the object")
	}
}

func TestObject_FetchesOnlyChunksOfRange(t *testing.T) {
	client, bucket := newSmallChunkBucket(t)
	content := generateRandomContent(50 * smallChunkBytes)
	testutil.Must(bucket.Put(t.Context(), "object", content))
	var object *natsutil.Object
	testutil.AssertEqual(t, countReplies(client, func() { object = testutil.Must(bucket.Open(t.Context(), "object")) }), 1)
	for _, test := range []struct{ offset, length, expectedChunks int }{
		{5*smallChunkBytes + 1, 10, 1},
		{5*smallChunkBytes + 100, 10, 0}, // The previous range cached this chunk.
		{8*smallChunkBytes - 1, 2, 2},
		{20 * smallChunkBytes, 11 * smallChunkBytes, 11},
	} {
		testutil.AssertEqual(t, countReplies(client, func() {
			assertContent(t, testutil.Must(readRange(t, object, test.offset, test.length)), content[test.offset:][:test.length])
		}), test.expectedChunks)
	}
	reader := object.NewReader(t.Context(), 0, object.Size())
	testutil.AssertEqual(t, countReplies(client, func() {
		testutil.Must(reader.Seek(40*smallChunkBytes, io.SeekStart))
		testutil.Must(reader.Read(make([]byte, 10)))
	}), 1)
	// A sequential read is ahead by at most two chunks.
	if actual := countReplies(client, func() {
		testutil.Must(reader.Seek(10*smallChunkBytes, io.SeekStart))
		testutil.Must(io.CopyN(io.Discard, reader, 8*smallChunkBytes))
	}); actual <= 8 || actual > 10 {
		t.Errorf("expected 9 or 10 fetches for 8 chunks, got %d", actual)
	}
}

func TestObject_WithoutValidIndexIsScannedOnce(t *testing.T) {
	client, bucket := newSmallChunkBucket(t)
	content := generateRandomContent(10 * smallChunkBytes)
	testutil.Must(bucket.Put(t.Context(), "original", content))
	store := testutil.Must(client.JetStream().ObjectStore(t.Context(), bucketName))
	copiedMetadata := testutil.Must(store.GetInfo(t.Context(), "original")).Metadata
	testutil.RequireNoError(t, bucket.Delete(t.Context(), "original"))
	for name, metadata := range map[string]map[string]string{"none": nil, "copied": copiedMetadata} {
		putWithoutIndex(t, client, jetstream.ObjectMeta{Name: name, Metadata: metadata}, content)
		assertContent(t, testutil.Must(readRange(t, testutil.Must(bucket.Open(t.Context(), name)), 0, len(content))), content)
		testutil.AssertEqual(t, countReplies(client, func() {
			object := testutil.Must(bucket.Open(t.Context(), name))
			assertContent(t, testutil.Must(readRange(t, object, 50_000, 10)), content[50_000:50_010])
		}), 2)
	}
}

func TestObject_OpensAfterSequencesChange(t *testing.T) {
	client, bucket := newSmallChunkBucket(t)
	content := generateRandomContent(3 * smallChunkBytes)
	testutil.Must(bucket.Put(t.Context(), "object", content))
	stream := testutil.Must(client.JetStream().Stream(t.Context(), "OBJ_"+bucketName))
	for sequence := range stream.CachedInfo().State.LastSeq {
		msg := testutil.Must(stream.GetMsg(t.Context(), sequence+1))
		testutil.RequireNoError(t, stream.DeleteMsg(t.Context(), msg.Sequence))
		testutil.Must(client.JetStream().Publish(t.Context(), msg.Subject, msg.Data))
	}
	object := testutil.Must(bucket.Open(t.Context(), "object"))
	assertContent(t, testutil.Must(readRange(t, object, 0, len(content))), content)
}

func TestObject_IndexAboveMaxPayloadIsOmitted(t *testing.T) {
	bucket := newBucket(newClient(t, &server.Options{MaxPayload: 2048}))
	content := generateRandomContent(500 << 10)
	testutil.Must(bucket.Put(t.Context(), "object", content))
	object := testutil.Must(bucket.Open(t.Context(), "object"))
	assertContent(t, testutil.Must(readRange(t, object, 100_000, 5000)), content[100_000:105_000])
}

// editMetadata replaces the newest metadata message with the result of edit.
func editMetadata(t *testing.T, client *natsutil.Client, edit func(metadata []byte) []byte) {
	t.Helper()
	stream := testutil.Must(client.JetStream().Stream(t.Context(), "OBJ_"+bucketName))
	msg := testutil.Must(stream.GetLastMsgForSubject(t.Context(), "$O."+bucketName+".M.>"))
	testutil.Must(client.JetStream().Publish(t.Context(), msg.Subject, edit(msg.Data)))
}

func TestObject_DetectsCorruptChunk(t *testing.T) {
	client, bucket := newSmallChunkBucket(t)
	content := generateRandomContent(2 * smallChunkBytes)
	testutil.Must(bucket.Put(t.Context(), "object", content))
	object := testutil.Must(bucket.Open(t.Context(), "object"))

	// In a new stream, the same sequences hold an intact first chunk and a second one with one wrong bit.
	testutil.RequireNoError(t, client.JetStream().DeleteStream(t.Context(), "OBJ_"+bucketName))
	corrupt := bytes.Clone(content)
	corrupt[smallChunkBytes+1] ^= 1
	testutil.Must(newBucket(client).Put(t.Context(), "object", corrupt))
	actual, err := readRange(t, object, 0, len(content))
	testutil.RequireErrorIs(t, err, jetstream.ErrDigestMismatch)
	assertContent(t, actual, content[:smallChunkBytes])
}

func TestObject_DetectsCorruptionWithoutIndex(t *testing.T) {
	client, bucket := newSmallChunkBucket(t)
	for name, edit := range map[string][2]string{"a": {"SHA-256=", "SHA-256=AAAA"}, "b": {`"size":100`, `"size":99`}} {
		putWithoutIndex(t, client, jetstream.ObjectMeta{Name: name}, generateRandomContent(100))
		editMetadata(t, client, func(metadata []byte) []byte {
			return bytes.Replace(metadata, []byte(edit[0]), []byte(edit[1]), 1)
		})
		_, err := bucket.Open(t.Context(), name)
		testutil.RequireErrorIs(t, err, jetstream.ErrDigestMismatch)
	}
}

func TestObject_DeletedIsNotFound(t *testing.T) {
	_, bucket := newSmallChunkBucket(t)
	testutil.Must(bucket.Put(t.Context(), "object", []byte("content")))
	object := testutil.Must(bucket.Open(t.Context(), "object"))
	testutil.RequireNoError(t, bucket.Delete(t.Context(), "object"))
	_, err := readRange(t, object, 0, 7)
	testutil.RequireErrorIs(t, err, jetstream.ErrObjectNotFound)
	_, err = bucket.Open(t.Context(), "object")
	testutil.RequireErrorIs(t, err, jetstream.ErrObjectNotFound)
}

func TestBucket_DeleteDoesNotReopenStream(t *testing.T) {
	client, bucket := newSmallChunkBucket(t)
	testutil.Must(bucket.Put(t.Context(), "object", []byte("content")))
	// The requests are: get the metadata, store the delete marker, purge the chunks.
	testutil.AssertEqual(t, countReplies(client, func() { testutil.MustSucceed(bucket.Delete(t.Context(), "object")) }), 3)
}

func TestBucket_PutWithTTLAppliesOnlyShorterAllowedTTL(t *testing.T) {
	for _, test := range []struct {
		allowMsgTTL bool
		ttl         time.Duration
		expected    string
	}{{true, time.Minute, "1m0s"}, {true, 2 * time.Hour, ""}, {false, time.Minute, ""}} {
		client := newClient(t, &server.Options{})
		config := natsutil.NewBucketStreamConfig(bucketName, time.Hour)
		config.AllowMsgTTL = test.allowMsgTTL
		bucket := client.NewBucket(natsutil.StreamSpec{Config: config}, maxObjectBytes)
		testutil.Must(bucket.PutWithTTL(t.Context(), "object", test.ttl, generateRandomContent(1<<20)))
		stream := testutil.Must(client.JetStream().Stream(t.Context(), config.Name))
		testutil.RequireEqual(t, stream.CachedInfo().State.Msgs, 3)
		for sequence := range uint64(3) {
			header := testutil.Must(stream.GetMsg(t.Context(), sequence+1)).Header
			testutil.AssertEqual(t, header.Get(jetstream.MsgTTLHeader), test.expected)
		}
	}
}
