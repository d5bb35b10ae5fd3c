package workertest

import (
	"context"
	"strings"
	"testing"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/queue"
)

// NewJob returns a valid job for the python profile.
func NewJob(id, stdin string) job.Job {
	return job.Job{ID: id, Profile: "python", Files: job.Files{"main.py": job.Bytes("pass")}, Stdin: job.Bytes(stdin)}
}

// NewLargeJob returns a job whose input, and whose result from EchoJob, are too large for a message.
func NewLargeJob(id string) job.Job { return NewJob(id, strings.Repeat("0123456789", 200_000)) }

// SubmitJob submits j and returns its ID.
func SubmitJob(t testing.TB, client *queue.Client, j job.Job, options ...queue.Option) string {
	t.Helper()
	id, err := client.Submit(t.Context(), j, options...)
	testutil.RequireNoError(t, err)
	return id
}

// StartJob submits j, and closes its handle when the test ends.
func StartJob(t testing.TB, client *queue.Client, j job.Job, options ...queue.Option) *queue.Handle {
	t.Helper()
	h, err := client.Start(t.Context(), j, options...)
	testutil.RequireNoError(t, err)
	t.Cleanup(h.Close)
	return h
}

// AttachJob returns a handle of an existing job, and closes it when the test ends.
func AttachJob(t testing.TB, client *queue.Client, id string, options ...queue.Option) *queue.Handle {
	t.Helper()
	h, err := client.Attach(t.Context(), id, options...)
	testutil.RequireNoError(t, err)
	t.Cleanup(h.Close)
	return h
}

// WaitForHandle blocks until h's job ends. It stops the test unless the result has the expected status.
func WaitForHandle(t testing.TB, h *queue.Handle, expected job.Status) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testutil.DefaultTimeout)
	defer cancel()
	stored, err := h.Wait(ctx)
	testutil.RequireNoError(t, err)
	testutil.RequireEqual(t, stored.Status(), expected)
}

// RunJob runs j and returns its result. It stops the test unless the result has the expected status.
func RunJob(t testing.TB, client *queue.Client, j job.Job, expected job.Status, options ...queue.Option) job.Result {
	t.Helper()
	result, err := client.Run(t.Context(), j, options...)
	requireStatus(t, j.ID, result, err, expected)
	return result
}

// WaitForResult returns the job's result. It stops the test unless the result has the expected status.
func WaitForResult(t testing.TB, client *queue.Client, id string, expected job.Status) job.Result {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testutil.DefaultTimeout)
	defer cancel()
	result, err := client.Wait(ctx, id)
	requireStatus(t, id, result, err, expected)
	return result
}

func requireStatus(t testing.TB, id string, result job.Result, err error, expected job.Status) {
	t.Helper()
	if err != nil || result.Status != expected {
		t.Fatalf("job %q: expected status %q, got %q (%s) and error %v", id, expected, result.Status, result.Message, err)
	}
}
