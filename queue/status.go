package queue

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/internal/jobstore"
)

const (
	// discoveryTimeout is how long Status waits for each worker's reply after the first.
	discoveryTimeout = 250 * time.Millisecond
	// statusRetryTimeout bounds the retries of Status during an outage.
	statusRetryTimeout = 10 * time.Second
)

// Status is a snapshot of a queue's state.
type Status struct {
	// Jobs counts the jobs that are queued or running, including those for a profile that no worker has registered.
	Jobs     uint64          `json:"jobs"`
	Replicas int             `json:"replicas"`
	Profiles []ProfileStatus `json:"profiles"`
	Workers  []WorkerStatus  `json:"workers"`
}

// ProfileStatus is the backlog of a profile that a worker has registered. That worker may have stopped since.
type ProfileStatus struct {
	Name string `json:"name"`
	// Queued counts undelivered jobs. Running counts delivered jobs that have no result yet.
	Queued  uint64 `json:"queued"`
	Running int    `json:"running"`
	// Workers counts the ready workers that serve the profile.
	Workers int `json:"workers"`
}

// WorkerStatus is a worker's reply to a discovery request.
type WorkerStatus struct {
	ID       string    `json:"id"`
	Host     string    `json:"host"`
	Version  string    `json:"version,omitempty"`
	Engine   string    `json:"engine,omitempty"`
	Profiles []string  `json:"profiles"`
	Slots    int       `json:"slots"`
	Running  int       `json:"running"`
	Started  time.Time `json:"started"`
	Ready    bool      `json:"ready"`
	// Reason is the readiness error if Ready is false.
	Reason string `json:"reason,omitempty"`
}

// Status returns the backlog of each profile, and the workers that reply to a discovery request in time.
func (c *Client) Status(ctx context.Context) (Status, error) {
	var consumers []*jetstream.ConsumerInfo
	client := c.store.NATS.WithRetryTimeout(statusRetryTimeout)
	jobsStream, err := client.RetryValue(ctx, func() (_ jetstream.Stream, err error) {
		if consumers, err = c.store.ListConsumers(ctx); err != nil {
			return nil, err
		}
		return client.SendRequest(ctx, func(ctx context.Context) (jetstream.Stream, error) {
			return client.JetStream().Stream(ctx, c.store.Names.JobsStream())
		})
	})
	if err != nil {
		return Status{}, fmt.Errorf("read the queue's status: %w", err)
	}
	info := jobsStream.CachedInfo()
	status := Status{Jobs: info.State.Msgs, Replicas: info.Config.Replicas, Profiles: []ProfileStatus{}}
	if status.Workers, err = c.ListWorkers(ctx); err != nil {
		return Status{}, fmt.Errorf("discover workers: %w", err)
	}
	for _, consumer := range consumers {
		profile := ProfileStatus{Name: consumer.Name, Queued: consumer.NumPending, Running: consumer.NumAckPending}
		for _, worker := range status.Workers {
			if worker.Ready && slices.Contains(worker.Profiles, profile.Name) {
				profile.Workers++
			}
		}
		status.Profiles = append(status.Profiles, profile)
	}
	slices.SortFunc(status.Profiles, func(a, b ProfileStatus) int { return cmp.Compare(a.Name, b.Name) })
	return status, nil
}

// ListProfiles returns the names of the profiles that a worker has ever registered. It makes one attempt.
func (c *Client) ListProfiles(ctx context.Context) ([]string, error) {
	names, err := c.store.ListProfiles(ctx)
	if err != nil {
		return nil, fmt.Errorf("list the profiles: %w", err)
	}
	return names, nil
}

// GetProfileName returns the name of the profile that has nameOrAlias, if that profile is built in or ListProfiles
// has returned it. Otherwise it returns nameOrAlias. It makes no request.
func (c *Client) GetProfileName(nameOrAlias string) string {
	name, _ := c.store.ResolveKnownProfile(nameOrAlias)
	return cmp.Or(name, nameOrAlias)
}

// ListWorkers returns the workers that reply to a discovery request in time.
func (c *Client) ListWorkers(ctx context.Context) ([]WorkerStatus, error) {
	conn := c.Conn()
	replies, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return nil, err
	}
	defer func() { _ = replies.Unsubscribe() }()
	if err := conn.PublishRequest(c.store.Names.WorkersSubject(), replies.Subject, nil); err != nil {
		return nil, err
	}
	workers := []WorkerStatus{}
	// The first timeout can be longer, because NATS returns ErrNoResponders immediately if there is no worker.
	for timeout := jobstore.WorkerReplyTimeout; ctx.Err() == nil; timeout = discoveryTimeout {
		replyCtx, cancel := context.WithTimeout(ctx, timeout)
		reply, err := replies.NextMsgWithContext(replyCtx)
		cancel()
		if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, nats.ErrNoResponders) {
			break
		} else if err != nil {
			return nil, err
		}
		var worker WorkerStatus
		if json.Unmarshal(reply.Data, &worker, jobstore.LenientJSON) == nil {
			workers = append(workers, worker)
		}
	}
	slices.SortFunc(workers, func(a, b WorkerStatus) int {
		return cmp.Or(cmp.Compare(a.Host, b.Host), cmp.Compare(a.ID, b.ID))
	})
	return workers, ctx.Err()
}
