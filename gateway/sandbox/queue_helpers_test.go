package sandbox_test

import (
	"context"
	"encoding/json/v2"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/gateway/internal/gatewaytest"
	"github.com/glovebox/glovebox/gateway/sandbox"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/queue"
	"github.com/glovebox/glovebox/worker/workertest"
)

// queueFixture is a NATS server with a persistent queue, on which a test starts workers and replicas.
type queueFixture struct {
	*gatewaytest.Env
	t      *testing.T
	client *queue.Client
	// timeout is the Policy.Timeout of run_code on the replicas that start afterwards.
	timeout time.Duration
}

// replica is a gateway whose run_code uses the fixture's queue, and a key of the tenant acme.
type replica struct {
	*gateway.Gateway
	t    *testing.T
	conn *nats.Conn
	key  string
}

func newQueueFixture(t *testing.T, settings queue.Settings) *queueFixture {
	t.Parallel()
	env := gatewaytest.New(t)
	env.Config.Roles["user"] = []string{sandbox.RunPermission, sandbox.ParsePermission}
	env.Config.Tasks = map[string][]string{gateway.DefaultTask: {"run_code", "parse_attachment"}}
	return &queueFixture{Env: env, t: t, client: testutil.Must(queue.New(t.Context(), env.Connect(), settings))}
}

func (f *queueFixture) startReplica() replica {
	conn := f.Connect()
	client := testutil.Must(queue.New(f.t.Context(), conn, queue.Settings{}))
	options := sandbox.Options{Runner: client, Languages: map[string]string{"python": "python"}}
	runCode := sandbox.RunCode(options)
	runCode.Timeout = f.timeout
	f.Config.Tools = []gateway.Definition{runCode, sandbox.ParseAttachment(options)}
	g := f.StartReplicaOn(conn)
	return replica{Gateway: g, t: f.t, conn: conn, key: gatewaytest.CreateKey(f.t, g, "acme", "ann", "user")}
}

// startResultWorker starts a worker whose every job has result.
func (f *queueFixture) startResultWorker(result job.Result) {
	workertest.StartFuncWorker(f.t, f.client, func(context.Context, job.Job, job.OutputFunc) (job.Result, error) {
		return result, nil
	})
}

func (f *queueFixture) countStreamBytes(streamName string) uint64 {
	return workertest.GetStreamInfo(f.t, f.client, streamName).State.Bytes
}

// newCodeRequest returns a call whose job echoes its request id.
func newCodeRequest(requestID string, isAsync bool) gateway.Request {
	arguments := testutil.Must(json.Marshal(jsonObject{"language": "python", "code": "", "stdin": requestID}))
	return gateway.Request{Tool: "run_code", RequestID: requestID, Arguments: arguments, Async: isAsync}
}

func (r replica) requireStatus(response gateway.Response, expected job.Status) gateway.Response {
	r.t.Helper()
	if response.Status != expected {
		r.t.Fatalf("expected status %s, got %s (%s)", expected, response.Status, response.Message)
	}
	return response
}

func (r replica) runCode(requestID string, expected job.Status) gateway.Response {
	r.t.Helper()
	return r.requireStatus(r.Call(r.t.Context(), r.key, newCodeRequest(requestID, false)), expected)
}

func (r replica) startCode(requestID string) {
	r.t.Helper()
	r.requireStatus(r.Call(r.t.Context(), r.key, newCodeRequest(requestID, true)), gateway.Running)
}

func (r replica) waitForCall(requestID string, expected job.Status) gateway.Response {
	r.t.Helper()
	return r.requireStatus(r.Poll(r.t.Context(), r.key, requestID, time.Minute, nil), expected)
}

// waitForRecords returns the audit records of event, once there are at least count.
func (r replica) waitForRecords(event gateway.Event, count int) (records []gateway.AuditRecord) {
	r.t.Helper()
	testutil.WaitUntil(r.t, "the audit log has the "+string(event)+" records", func() bool {
		records = nil
		err := r.Store().Audit(r.t.Context(), gateway.AuditQuery{Event: event}, func(record gateway.AuditRecord) error {
			records = append(records, record)
			return nil
		})
		testutil.RequireNoError(r.t, err)
		return len(records) >= count
	})
	return records
}

func decodeStdout(response gateway.Response) string {
	var output sandbox.RunCodeOutput
	testutil.MustSucceed(json.Unmarshal(response.Output, &output))
	return output.Stdout
}
