// Package sandbox defines the gateway tools run_code and parse_attachment. Each converts
// its arguments to a job and submits it; the package runs and parses nothing itself. It
// trusts neither the arguments nor the job's result.
package sandbox

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/glovebox/glovebox/attachment"
	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/profiles"
	"github.com/glovebox/glovebox/queue"
)

// The permissions that the tools require.
const (
	RunPermission   = "code:run"
	ParsePermission = "attachments:parse"
)

// maxInputSize is large enough for a base64-encoded file of 100 MiB.
const maxInputSize = 140 * job.MiB

// Options configures both tools.
type Options struct {
	// Runner runs the jobs. Only with a *queue.Client do calls outlive their replica and share the workers fairly.
	Runner attachment.Runner
	// Profiles defaults to profiles.Builtin.
	Profiles *profiles.Set
	// Languages maps each supported language to a profile name. It defaults to DefaultLanguages.
	Languages map[string]string
	// Served, if not nil, lists the only profiles that have a worker. A call for any
	// other profile fails immediately instead of waiting in the queue.
	Served []string
	// Directories lists the absolute paths of host directories whose files every caller may
	// read. If it is empty, the tools have no path arguments.
	Directories []string
	// ShowFailures returns the cause of an internal error to the caller. The cause can
	// include image names and host paths, so by default it is only logged.
	ShowFailures bool
}

// DefaultLanguages returns the default for Options.Languages. It maps python to the
// python-data profile, which includes the data analysis libraries.
func DefaultLanguages() map[string]string {
	return map[string]string{
		"python": "python-data", "node": "node", "typescript": "typescript", "bash": "bash",
		"c": "c", "cpp": "cpp", "go": "go", "java": "java", "rust": "rust",
	}
}

func (o Options) isServed(profile string) bool {
	return o.Served == nil || slices.Contains(o.Served, profile)
}

// listServedLanguages returns the languages whose profile is served. With the default
// languages, python falls back to the python profile if python-data is not served.
func (o Options) listServedLanguages() map[string]string {
	languages := maps.Clone(o.Languages)
	if languages == nil {
		languages = DefaultLanguages()
		if !o.isServed(languages["python"]) {
			languages["python"] = "python"
		}
	}
	maps.DeleteFunc(languages, func(_, profile string) bool { return !o.isServed(profile) })
	return languages
}

// attachRunner makes tool run its calls as runner describes. A *queue.Client holds each call's outcome itself.
// Any other o.Runner is called by tool.Run, and the gateway stores what it returns.
func (o Options) attachRunner[In, Out any](tool *gateway.Tool[In, Out], runner gateway.JobRunner[In, Out]) {
	build, convert := runner.Build, runner.Convert
	runner.Build = func(input In) (job.Job, error) {
		j, err := build(input)
		if err == nil && !o.isServed(j.Profile) {
			err = gateway.Refuse(job.InternalError, "this server was started without the profile %s", j.Profile)
		}
		return j, err
	}
	runner.Convert = func(call *gateway.Call, retained In, result job.Result) (output Out, err error) {
		if err := o.checkJobRan(result); err != nil {
			return output, err
		}
		return convert(call, retained, result)
	}
	if client, isQueue := o.Runner.(*queue.Client); isQueue {
		runner.Queue = client
		tool.Job = &runner
		return
	}
	tool.Timeout = runner.MinTimeout
	tool.Run = func(ctx context.Context, call *gateway.Call, input In) (Out, error) {
		return o.runDirectly(ctx, runner, call, input)
	}
}

// checkJobRan returns an error if result reports an invalid job or an internal failure.
func (o Options) checkJobRan(result job.Result) error {
	switch {
	case result.Status == job.InvalidArgs, result.Status == job.InternalError && o.ShowFailures:
		return gateway.Refuse(result.Status, "%s", result.Message)
	case result.Status == job.InternalError:
		return errors.New(result.Message)
	}
	return nil
}

func (o Options) runDirectly[In, Out any](
	ctx context.Context, runner gateway.JobRunner[In, Out], call *gateway.Call, input In,
) (output Out, err error) {
	var retained In
	if runner.Retain != nil {
		retained = runner.Retain(input)
	}
	j, err := runner.Build(input)
	if err != nil {
		return output, err
	}
	var options []queue.Option
	if runner.PassThrough && call.Live != nil {
		options = append(options, queue.WithOutput(call.Live))
	}
	result, err := o.Runner.Run(ctx, j, options...)
	if ctx.Err() != nil && (err != nil || result.Status == job.Canceled) {
		return output, ctx.Err()
	}
	if _, isInvalid := errors.AsType[*job.InvalidError](err); isInvalid {
		result = job.Result{Status: job.InvalidArgs, Message: err.Error()}
	} else if err != nil {
		result = job.Result{Status: job.InternalError, Message: err.Error()}
	}
	if runner.PassThrough {
		call.Files = result.Files
	}
	return runner.Convert(call, retained, result)
}

func mustInferSchema[T any]() *jsonschema.Schema {
	schema, err := gateway.SchemaFor[T]()
	if err != nil {
		panic(err) // T is a struct defined in this package, so an error is a programming error.
	}
	return schema
}
