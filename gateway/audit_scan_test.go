package gateway_test

import (
	"bytes"
	"context"
	"net"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/gateway/internal/audit"
	"github.com/glovebox/glovebox/gateway/internal/gatewaytest"
	"github.com/glovebox/glovebox/gateway/internal/storage"
	"github.com/glovebox/glovebox/internal/testutil"
)

// auditRecordCount is more than two batches of a scan.
const auditRecordCount = 2100

// auditFixture is an audit log whose records have their index as request id.
type auditFixture struct {
	log    *audit.Log
	js     jetstream.JetStream
	stream jetstream.Stream
	// interceptPull, if set, can modify each pull request before it is sent. pullNumber starts at 1.
	interceptPull func(pullNumber int64, request []byte)
	pullCount     atomic.Int64
}

func (f *auditFixture) interceptWrite(_ net.Conn, data []byte) {
	if index := bytes.Index(data, []byte("$JS.API.CONSUMER.MSG.NEXT.")); index >= 0 && f.interceptPull != nil {
		f.interceptPull(f.pullCount.Add(1), data[index:])
	}
}

func newAuditFixture(t *testing.T) *auditFixture {
	t.Helper()
	env := gatewaytest.New(t)
	f := &auditFixture{}
	conn := connectWithInterceptor(t, env, f.interceptWrite)
	backend := testutil.Must(storage.NewBackend(conn, storage.Config{}))
	f.log = testutil.Must(audit.OpenLog(t.Context(), backend, time.Hour))
	f.js = testutil.Must(jetstream.New(env.Connect()))
	f.stream = testutil.Must(f.js.Stream(t.Context(), "GLOVEBOX_GATEWAY_AUDIT"))
	for index := range auditRecordCount {
		testutil.MustSucceed(f.log.AppendRecord(t.Context(), annIdentity, audit.Record{RequestID: strconv.Itoa(index)}))
	}
	return f
}

// scanRecords checks that the records are consecutive, and calls onFirstRecord if it is not nil.
func (f *auditFixture) scanRecords(ctx context.Context, t *testing.T, onFirstRecord func()) (count int, err error) {
	t.Helper()
	query := gateway.AuditQuery{Since: time.Now().Add(-time.Hour)}
	err = f.log.VisitRecords(ctx, query, func(record audit.Record) error {
		testutil.RequireEqual(t, record.RequestID, strconv.Itoa(count))
		if count++; count == 1 && onFirstRecord != nil {
			onFirstRecord()
		}
		return nil
	})
	return count, err
}

func (f *auditFixture) requireCompleteScan(t *testing.T, onFirstRecord func()) {
	t.Helper()
	count, err := f.scanRecords(t.Context(), t, onFirstRecord)
	testutil.RequireNoError(t, err)
	testutil.AssertEqual(t, count, auditRecordCount)
}

// redirectReplies changes the reply subject of a pull request, so that the server's messages are lost.
func redirectReplies(request []byte) { request[bytes.Index(request, []byte("_INBOX"))] = 'X' }

func TestVisitRecords_SlowServerSkipsNoRecord(t *testing.T) {
	t.Parallel()
	f := newAuditFixture(t)
	f.interceptPull = func(pullNumber int64, _ []byte) {
		if pullNumber == 2 {
			time.Sleep(1200 * time.Millisecond) // A fetch without an expiry ends after one second.
		}
	}
	f.requireCompleteScan(t, nil)
}

func TestVisitRecords_LostBatchIsReadAgain(t *testing.T) {
	t.Parallel()
	f := newAuditFixture(t)
	f.interceptPull = func(pullNumber int64, request []byte) {
		if pullNumber == 2 {
			redirectReplies(request)
		}
	}
	f.requireCompleteScan(t, nil)
}

func TestVisitRecords_UnreadableRecordsAreAnError(t *testing.T) {
	t.Parallel()
	f := newAuditFixture(t)
	f.interceptPull = func(_ int64, request []byte) { redirectReplies(request) }
	ctx, cancel := context.WithTimeout(t.Context(), 1500*time.Millisecond)
	defer cancel()
	_, err := f.scanRecords(ctx, t, nil)
	testutil.RequireErrorIs(t, err, context.DeadlineExceeded)
}

func TestVisitRecords_ResumesAfterConsumerLossAndOmitsLaterRecords(t *testing.T) {
	t.Parallel()
	f := newAuditFixture(t)
	f.requireCompleteScan(t, func() {
		testutil.MustSucceed(f.stream.DeleteConsumer(t.Context(), <-f.stream.ConsumerNames(t.Context()).Name()))
		testutil.MustSucceed(f.log.AppendRecord(t.Context(), annIdentity, audit.Record{RequestID: "later"}))
	})
}

func TestVisitRecords_ExpiryDuringScanIsNoError(t *testing.T) {
	t.Parallel()
	f := newAuditFixture(t)
	count, err := f.scanRecords(t.Context(), t, func() {
		config := f.stream.CachedInfo().Config
		config.MaxAge, config.Duplicates = 100*time.Millisecond, 0
		testutil.Must(f.js.UpdateStream(t.Context(), config))
		testutil.WaitUntil(t, "every record has expired", func() bool {
			return testutil.Must(f.stream.Info(t.Context())).State.Msgs == 0
		})
	})
	testutil.RequireNoError(t, err)
	if count >= auditRecordCount {
		t.Errorf("expected fewer than %d records, got %d", auditRecordCount, count)
	}
}
