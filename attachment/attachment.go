// Package attachment converts an uploaded file to Markdown, by submitting a job that
// parses it in a new container. The package links no parser. It trusts neither the
// file nor the parser, which the file may have compromised.
package attachment

import (
	"context"
	jsonv1 "encoding/json" //nolint:depguard // The encoded request is input to the stored job digest.
	"errors"
	"fmt"
	"time"

	"github.com/glovebox/glovebox/internal/protocol/parsewire"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/queue"
)

// Profile is the name of the profile that a worker must serve to parse attachments.
const Profile = parsewire.Profile

// MaxFileBytes is the maximum size of a file to parse.
const MaxFileBytes = parsewire.MaxFileBytes

// Runner runs a job to completion. *queue.Client implements it.
type Runner interface {
	Run(ctx context.Context, j job.Job, options ...queue.Option) (job.Result, error)
}

// Option configures one call of Parse or NewJob.
type Option func(*parseOptions)

type parseOptions struct {
	request parsewire.Request
	limits  job.Limits
}

// WithPassword sets the password of an encrypted file. It is passed on the job's
// stdin, so it appears in no command line or log.
func WithPassword(password string) Option {
	return func(o *parseOptions) { o.request.Password = password }
}

// WithLanguages sets the OCR languages, which default to English and Chinese. Each is
// a Tesseract language code, such as "eng", whose model must be installed in the image.
func WithLanguages(languages ...string) Option {
	return func(o *parseOptions) { o.request.Languages = languages }
}

// WithLimits lowers the limits of the parse profile.
func WithLimits(limits job.Limits) Option {
	return func(o *parseOptions) { o.limits = limits }
}

// Parse returns the text of data as Markdown. name is used only for Document.File.
// If the file cannot be parsed, Document.Status gives the cause. An error means that
// the job could not be submitted or its result could not be retrieved.
func Parse(ctx context.Context, runner Runner, name string, data []byte, options ...Option) (Document, error) {
	j, err := NewJob(data, options...)
	if invalidErr, ok := errors.AsType[*job.InvalidError](err); ok {
		return NewFailedDocument(name, InvalidArgs, invalidErr.Error()), nil
	}
	if err != nil {
		return Document{}, err
	}
	result, err := runner.Run(ctx, j)
	if err != nil {
		return Document{}, fmt.Errorf("parse %q: %w", name, err)
	}
	return FromResult(name, result), nil
}

// NewJob returns the job that Parse would run, for callers that submit it and later
// pass its result to FromResult. An invalid file or option causes a *job.InvalidError.
func NewJob(data []byte, options ...Option) (job.Job, error) {
	if len(data) > MaxFileBytes {
		return job.Job{}, job.Invalidf("file", "is larger than the limit of %v", job.Size(MaxFileBytes))
	}
	var o parseOptions
	for _, applyOption := range options {
		applyOption(&o)
	}
	o.request.Timeout = time.Duration(o.limits.Timeout)
	request, err := jsonv1.Marshal(o.request)
	if err != nil {
		return job.Job{}, fmt.Errorf("encode parse request: %w", err)
	}
	// Only the size and the limits depend on the caller. The queue client validates the whole job.
	j := job.Job{Profile: Profile, Files: job.Files{parsewire.InputFile: data}, Stdin: request, Limits: o.limits}
	if size := job.Size(j.InputBytes()); size > job.MaxInputBytes {
		return j, job.Invalidf("files", "input size %v is above the limit of %v", size, job.MaxInputBytes)
	}
	return j, j.Limits.Validate("limits")
}
