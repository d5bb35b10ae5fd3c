package queue

import (
	"time"

	"github.com/nats-io/nats.go"

	"github.com/glovebox/glovebox/internal/jobstore"
	"github.com/glovebox/glovebox/job"
)

// The default and the maximum time that a job may wait for a worker.
const (
	DefaultQueueTimeout = jobstore.DefaultQueueTimeout // 15 minutes
	MaxQueueTimeout     = jobstore.MaxQueueTimeout     // 24 hours
)

// Option configures one call of Run, Submit, Start, Wait or Attach.
type Option func(*callOptions)

type callOptions struct {
	onOutput     job.OutputFunc
	liveOutput   bool
	queueTimeout time.Duration
	resultTTL    time.Duration
	tenant       string
	uniqueID     bool
}

func applyOptions(options []Option) callOptions {
	var applied callOptions
	for _, applyOption := range options {
		applyOption(&applied)
	}
	return applied
}

// validate returns a *job.InvalidError for a value that is out of range.
func (o *callOptions) validate() error {
	if o.queueTimeout != 0 {
		if err := jobstore.ValidateQueueTimeout(o.queueTimeout); err != nil {
			return err
		}
	}
	if o.resultTTL < 0 {
		return job.Invalidf("result TTL", "must not be negative, got %v", o.resultTTL)
	}
	return jobstore.ValidateTenant(o.tenant)
}

// setHeaders adds the options that a worker reads to a job's header.
func (o *callOptions) setHeaders(header nats.Header) {
	if o.queueTimeout != 0 {
		header.Set(jobstore.HeaderQueueTimeout, o.queueTimeout.String())
	}
	if o.liveOutput {
		header.Set(jobstore.HeaderLive, "true")
	}
	if o.resultTTL != 0 {
		header.Set(jobstore.HeaderResultTTL, o.resultTTL.String())
	}
	if o.tenant != "" {
		header.Set(jobstore.HeaderTenant, o.tenant)
	}
}

// WithOutput passes the job's stdout and stderr to onOutput as they are written, on the goroutine that called
// Run or Wait. Before that call returns, onOutput has received the result's streams in full, once and in order,
// even if live chunks were lost.
//
// If a worker crashes and the second run writes different output, onOutput receives the stored stream from
// offset 0, after the part of the first run that it has already received.
//
// Handle.Wait passes only the live chunks.
func WithOutput(onOutput job.OutputFunc) Option {
	return func(options *callOptions) {
		options.onOutput = onOutput
		options.liveOutput = options.liveOutput || onOutput != nil
	}
}

// WithLiveOutput makes a submitted job publish its output, for a later Wait with WithOutput.
func WithLiveOutput() Option {
	return func(options *callOptions) { options.liveOutput = true }
}

// WithQueueTimeout cancels the job if no worker is running it after timeout. Zero means DefaultQueueTimeout.
func WithQueueTimeout(timeout time.Duration) Option {
	return func(options *callOptions) { options.queueTimeout = timeout }
}

// WithTenant names the job's owner, in at most 64 ASCII letters and digits. Workers share their slots equally
// between tenants. A job can overtake those of other tenants only while a call with this option waits for it,
// or a Handle with this option is open.
func WithTenant(name string) Option {
	return func(options *callOptions) { options.tenant = name }
}

// WithResultTTL makes the job's result expire after ttl, rounded up to whole seconds, if that is shorter than
// Settings.ResultTTL and the queue's streams allow per-message TTLs. It does not apply to a cancellation.
func WithResultTTL(ttl time.Duration) Option {
	return func(options *callOptions) { options.resultTTL = ttl }
}

// WithUniqueID skips the lookups for an earlier job with the same ID. The caller guarantees that there was none.
func WithUniqueID() Option {
	return func(options *callOptions) { options.uniqueID = true }
}
