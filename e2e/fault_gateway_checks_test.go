//go:build linux

package e2e

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/gateway/sandbox"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

const maxReportedErrors = 10

// checkEachCall calls check concurrently for each call, and stops the test at the first error.
func (e *gatewayFaultEnv) checkEachCall(check func(ctx context.Context, index int) error) {
	checks, ctx := errgroup.WithContext(e.t.Context())
	checks.SetLimit(faultCallerCount)
	for index := range *faultJobCount {
		checks.Go(func() error {
			if err := check(ctx, index); err != nil && ctx.Err() == nil {
				return fmt.Errorf("%s: %w\n%s", formatRequestID(index), err, e.describeCall(index))
			}
			return nil
		})
	}
	testutil.RequireNoError(e.t, checks.Wait())
}

// checkOutcomes verifies that both replicas return the outcome that each caller received, and its file.
func (e *gatewayFaultEnv) checkOutcomes(outcomes []*gateway.Response) {
	e.checkEachCall(func(ctx context.Context, index int) error {
		expected := outcomes[index]
		for replicaIndex := range e.replicas {
			actual, err := e.pollOutcome(ctx, index, replicaIndex)
			if err != nil {
				return err
			}
			if expected == nil {
				expected = actual
			}
			if diff := cmp.Diff(*expected, *actual, cmpopts.IgnoreFields(*actual, "Replayed")); diff != "" {
				return fmt.Errorf("replica %d has another outcome (-expected +actual):\n%s", replicaIndex, diff)
			}
			if err := e.checkOutput(ctx, index, replicaIndex, actual); err != nil {
				return fmt.Errorf("replica %d: %w", replicaIndex, err)
			}
		}
		return nil
	})
}

func (e *gatewayFaultEnv) checkOutput(ctx context.Context, index, replicaIndex int, outcome *gateway.Response) error {
	var output sandbox.RunCodeOutput
	err := json.Unmarshal(outcome.Output, &output)
	prefix := fmt.Sprint(index, " ")
	if err != nil || outcome.Status != job.OK || !strings.HasPrefix(output.Stdout, prefix) {
		return fmt.Errorf("expected status ok and stdout prefix %q, got %s (%s) and %s",
			prefix, outcome.Status, outcome.Message, outcome.Output)
	}
	path := "/v1/calls/" + formatRequestID(index) + "/files/out"
	actual, err := e.sendRequest(ctx, index, replicaIndex, http.MethodGet, path, nil)
	if expected := newFaultCall(index).Files["in"]; err == nil && !bytes.Equal(actual, expected) {
		return fmt.Errorf("expected a copy of %d input bytes, got %d different bytes", len(expected), len(actual))
	}
	return err
}

// checkAuditTrail waits until the audit log is complete, and verifies that each call's job has a result.
func (e *gatewayFaultEnv) checkAuditTrail() {
	var jobIDs map[string]string
	waitForSuccess(e.t, func() (err error) {
		jobIDs, err = e.readAuditTrail()
		return err
	})
	e.checkEachCall(func(ctx context.Context, index int) error {
		jobID := jobIDs[formatRequestID(index)]
		result, err := e.deployment.client.Result(ctx, jobID)
		if prefix := fmt.Appendf(nil, "%d ", index); err == nil && !bytes.HasPrefix(result.Stdout, prefix) {
			return fmt.Errorf("expected job %s to have stdout prefix %q, got %s", jobID, prefix, formatJobResult(result))
		}
		return err
	})
}

// readAuditTrail returns the id of the job that succeeded for each request id. It returns an
// error unless each call has one such job, and each allowed record has one outcome record.
func (e *gatewayFaultEnv) readAuditTrail() (jobIDs map[string]string, _ error) {
	recordsByExecution := map[string][]gateway.AuditRecord{}
	err := e.store.Audit(e.t.Context(), gateway.AuditQuery{}, func(record gateway.AuditRecord) error {
		if record.Event == gateway.EventAllowed || recordsByExecution[record.Execution] != nil {
			recordsByExecution[record.Execution] = append(recordsByExecution[record.Execution], record)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	var problems []error
	jobIDs = map[string]string{}
	for _, records := range recordsByExecution {
		outcome := records[len(records)-1]
		switch {
		case len(records) != 2 || outcome.Event != gateway.EventOutcome || outcome.RequestID != records[0].RequestID:
			problems = append(problems, fmt.Errorf("expected an allowed and an outcome record, got %+v", records))
		case outcome.Status != job.OK:
		case jobIDs[outcome.RequestID] != "" || outcome.Job == "":
			problems = append(problems, fmt.Errorf("expected one successful job for %s, got %q and %q",
				outcome.RequestID, jobIDs[outcome.RequestID], outcome.Job))
		default:
			jobIDs[outcome.RequestID] = outcome.Job
		}
	}
	for index := range *faultJobCount {
		if requestID := formatRequestID(index); jobIDs[requestID] == "" {
			problems = append(problems, fmt.Errorf("expected an outcome record with status ok for %s, got none", requestID))
		}
	}
	return jobIDs, errors.Join(problems[:min(len(problems), maxReportedErrors)]...)
}

// expireInterruptedUploads deletes the inputs that a replica was uploading when it was killed, as the bucket's TTL
// would. The audit log names their jobs, so any other input still counts as a leak.
func (e *gatewayFaultEnv) expireInterruptedUploads() {
	const bucket = "GLOVEBOX_INPUTS"
	isInterrupted := map[string]bool{}
	query := gateway.AuditQuery{Event: gateway.EventOutcome, Status: job.InternalError}
	testutil.RequireNoError(e.t, e.store.Audit(e.t.Context(), query, func(record gateway.AuditRecord) error {
		isInterrupted[record.Job] = true
		return nil
	}))
	stream := testutil.Must(e.jetStream.Stream(e.t.Context(), "OBJ_"+bucket))
	for subject := range e.waitForStreamInfo("OBJ_"+bucket, jetstream.WithSubjectFilter(">")).State.Subjects {
		objectName := testutil.Must(base64.URLEncoding.DecodeString(strings.Split(subject, ".")[3]))
		if jobID, _, _ := strings.Cut(string(objectName), "."); isInterrupted[jobID] {
			testutil.RequireNoError(e.t, stream.Purge(e.t.Context(), jetstream.WithPurgeSubject(subject)))
		}
	}
}

// checkGatewayStreams verifies that the gateway holds no copy of a file, and no record of a killed replica.
func (e *gatewayFaultEnv) checkGatewayStreams() {
	waitForSuccess(e.t, func() error {
		if actual := e.waitForStreamInfo("GLOVEBOX_GATEWAY_REPLICAS").State.Msgs; actual != uint64(len(e.replicas)) {
			return fmt.Errorf("expected the records of %d replicas, got %d", len(e.replicas), actual)
		}
		return e.checkBucket("GLOVEBOX_GATEWAY_BLOBS", 0)
	})
}
