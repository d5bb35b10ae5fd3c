package jobstore_test

import (
	"bytes"
	"context"
	"encoding/json/v2"
	"errors"
	"testing"
	"time"
	"weak"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/internal/jobstore"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

const largeJobSubject = "glovebox.jobs.python.large"

// equalBytes distinguishes nil from empty, and is faster than the default comparison.
var equalBytes = cmp.Comparer(func(a, b job.Bytes) bool { return bytes.Equal(a, b) && (a == nil) == (b == nil) })

func newLargeJob() job.Job {
	return job.Job{
		ID: "large", Profile: "python", Stdin: bytes.Repeat([]byte("x"), 600<<10),
		Files: job.Files{"a": {}, "main.py": job.Bytes("pass")},
		Cases: []job.Case{{}, {Stdin: job.Bytes{}, Expected: &job.Bytes{}}, {Stdin: job.Bytes("1")}},
	}
}

func uploadJob(t *testing.T, store *jobstore.Store, j job.Job) nats.Header {
	t.Helper()
	msg := jobstore.NewMessage(largeJobSubject, j.Digest())
	testutil.RequireNoError(t, store.AttachJob(t.Context(), msg, j))
	return msg.Header
}

// rewriteInputMessage replaces the only message under subjectPrefix in the bucket with the result of rewrite.
func rewriteInputMessage(t *testing.T, store *jobstore.Store, subjectPrefix string, rewrite func([]byte) []byte) {
	t.Helper()
	js := store.NATS.JetStream()
	stream := testutil.Must(js.Stream(t.Context(), "OBJ_GLOVEBOX_INPUTS"))
	msg := testutil.Must(stream.GetLastMsgForSubject(t.Context(), "$O.GLOVEBOX_INPUTS."+subjectPrefix+".>"))
	testutil.RequireNoError(t, stream.DeleteMsg(t.Context(), msg.Sequence))
	testutil.Must(js.Publish(t.Context(), msg.Subject, rewrite(msg.Data)))
}

func TestLoadJob_CorruptObjectIsRetriedAndNotRejected(t *testing.T) {
	for name, replacement := range map[string][2]string{
		"content": {"xxxx", "xxyx"}, "record": {"main.py", "mein.py"}, "syntax": {"{", "["}, "id": {"large", "lerge"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			store := openStore(t)
			header := uploadJob(t, store, newLargeJob())
			rewriteInputMessage(t, store, "C", func(chunk []byte) []byte {
				return bytes.Replace(chunk, []byte(replacement[0]), []byte(replacement[1]), 1)
			})
			// The verified download is retried until ctx ends, so ctx ends once its first retry has been received.
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			initialBytes := store.Conn().Stats().InBytes
			go func() {
				defer cancel()
				testutil.Poll(testutil.DefaultTimeout, time.Millisecond, func() bool {
					return ctx.Err() != nil || store.Conn().Stats().InBytes-initialBytes > 3*600<<10
				})
			}()
			_, err := store.LoadJob(ctx, largeJobSubject, header, nil)
			if !errors.Is(err, context.Canceled) {
				t.Errorf("expected retries until the context was canceled, got %v", err)
			}
		})
	}
}

// A wrong object digest goes unnoticed only if the content is not hashed a second time.
func TestLoadJob_VerifiesObjectWithJobDigestAlone(t *testing.T) {
	store := openStore(t)
	header := uploadJob(t, store, newLargeJob())
	rewriteInputMessage(t, store, "M", func(metadata []byte) []byte {
		var info jetstream.ObjectInfo
		testutil.RequireNoError(t, json.Unmarshal(metadata, &info))
		info.Digest = "SHA-256=AAAA"
		return testutil.Must(json.Marshal(info))
	})
	validated := testutil.Must(store.LoadJob(t.Context(), largeJobSubject, header, nil))
	testutil.AssertEqual(t, validated.Job(), newLargeJob(), equalBytes)
}

func TestLoadJob_IgnoresWrongDigestOfIntactObject(t *testing.T) {
	for _, options := range [][]nats.Option{nil, {jobstore.EnableLocalShortcuts(false)}} {
		store := openStore(t, options...)
		header := uploadJob(t, store, newLargeJob())
		header.Set(jobstore.HeaderDigest, "sha256:0")
		validated := testutil.Must(store.LoadJob(t.Context(), largeJobSubject, header, nil))
		testutil.AssertEqual(t, validated.Digest(), newLargeJob().Digest())
	}
}

// isBodyShared loads a job that uploadJob stored, and reports whether its bytes are those of submitted.
func isBodyShared(t *testing.T, store *jobstore.Store, header nats.Header, submitted job.Job) bool {
	t.Helper()
	loaded := testutil.Must(store.LoadJob(t.Context(), largeJobSubject, header, nil)).Job()
	testutil.RequireEqual(t, loaded, submitted, equalBytes)
	return &loaded.Stdin[0] == &submitted.Stdin[0]
}

func TestLoadJob_SharesBodyOnceAndOnlyIfEnabled(t *testing.T) {
	submitted := newLargeJob()
	store := openStore(t)
	testutil.AssertEqual(t, isBodyShared(t, store, uploadJob(t, store, submitted), submitted), false)

	store = openStore(t, jobstore.EnableLocalShortcuts(false))
	var header nats.Header
	testutil.WaitUntil(t, "a body is loaded before it expires", func() bool {
		header = uploadJob(t, store, submitted)
		return isBodyShared(t, store, header, submitted)
	})
	testutil.AssertEqual(t, isBodyShared(t, store, header, submitted), false) // A redelivery reads the bucket.
}

func TestAttachJob_SharedBodyOfWaitingJobIsReleased(t *testing.T) {
	store := openStore(t, jobstore.EnableLocalShortcuts(false))
	submitted := newLargeJob()
	pointer := weak.Make(&submitted.Stdin[0])
	header := uploadJob(t, store, submitted)
	testutil.WaitUntilCollected(t, "the job's stdin", pointer)
	loaded := testutil.Must(store.LoadJob(t.Context(), largeJobSubject, header, nil)).Job()
	testutil.AssertEqual(t, loaded, newLargeJob(), equalBytes)
}
