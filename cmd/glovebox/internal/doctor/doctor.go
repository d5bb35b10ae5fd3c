// Package doctor verifies each isolation guard of this host by running a probe
// job against it. Probes target only canaries that this package creates in the
// current process, so the runner must be on the same host. It trusts its own
// probe script, and bounds the probe output that it reports.
package doctor

import (
	"context"
	"fmt"

	"github.com/glovebox/glovebox/queue"
)

// Status is the outcome of a check.
type Status string

// The statuses of a Finding. StatusNote is informational.
const (
	StatusOK   Status = "ok"
	StatusNote Status = "note"
	StatusFail Status = "fail"
)

// Finding is the result of one check.
type Finding struct {
	Status Status `json:"status"`
	Check  string `json:"check"`
	Detail string `json:"detail"`
}

// NewFailure returns the Finding of a check that failed with err.
func NewFailure(checkName string, err error) Finding {
	return Finding{Status: StatusFail, Check: checkName, Detail: err.Error()}
}

// CheckQueue reports the worker, replica and job counts of the queue that client is connected to.
func CheckQueue(ctx context.Context, client *queue.Client) Finding {
	status, err := client.Status(ctx)
	if err != nil {
		return NewFailure("nats", err)
	}
	detail := fmt.Sprintf("workers: %d, replicas: %d, jobs queued or running: %d",
		len(status.Workers), status.Replicas, status.Jobs)
	return Finding{Status: StatusOK, Check: "nats", Detail: detail}
}
