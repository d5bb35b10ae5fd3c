package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/glovebox/glovebox/gateway/internal/jsoncodec"
	"github.com/glovebox/glovebox/gateway/internal/lazyregexp"
	"github.com/glovebox/glovebox/gateway/internal/reply"
	"github.com/glovebox/glovebox/gateway/internal/schema"
	"github.com/glovebox/glovebox/gateway/internal/truncate"
	"github.com/glovebox/glovebox/job"
)

// toolNamePattern matches the names that all model APIs and MCP accept.
var toolNamePattern = lazyregexp.New(`^[A-Za-z][A-Za-z0-9_-]{0,63}$`)

// compiledTool is a Tool with its type parameters erased and its schemas resolved.
type compiledTool struct {
	Policy
	description   Description
	input         *schema.Input
	output        *schema.Output
	newInvocation func(arguments []byte, uploads job.Files) (invocation, error)
	// job is nil unless the tool runs jobs.
	job *compiledJobRunner
}

// invocation is a tool's functions, bound to one call's decoded arguments.
type invocation interface {
	getInput() any
	isOwner(ctx context.Context, caller Identity) (bool, error)
	getApprovalReason(ctx context.Context, caller Identity) (string, error)
	runTool(ctx context.Context, call *Call) (output any, err error)
	buildJob() (job.Job, error)
	encodeRetainedInput() ([]byte, error)
}

func (t Tool[In, Out]) compileTool() (*compiledTool, error) {
	policy := t.applyDefaults()
	if t.Job != nil {
		policy = t.applyJobDefaults(t.Job.MinTimeout)
	}
	input, inputErr := schema.NewInput[In](t.Input, t.Formats)
	output, outputErr := schema.NewOutput[Out](t.Output)
	if err := errors.Join(t.validateDefinition(), policy.validatePolicy(), inputErr, outputErr); err != nil {
		return nil, fmt.Errorf("tool %q: %w", t.Name, err)
	}
	return &compiledTool{
		Policy: policy, input: input, output: output, newInvocation: t.newInvocation,
		job: t.Job.compileRunner(t.Timeout == 0),
		description: Description{
			Name: t.Name, Description: t.Description, InputSchema: input.Schema(), OutputSchema: output.Schema(),
			ReadOnly: t.ReadOnly, MaxInput: int64(policy.MaxInput),
		},
	}, nil
}

func (t Tool[In, Out]) validateDefinition() error {
	switch {
	case !toolNamePattern().MatchString(t.Name):
		return errors.New("the Name field must be a letter followed by up to 63 letters, digits, _ or -")
	case t.Run == nil && t.Job == nil:
		return errors.New("the Run field must not be nil")
	case t.Job != nil && (t.Run != nil || t.Job.Queue == nil || t.Job.Build == nil || t.Job.Convert == nil):
		return errors.New("a tool with a Job must set its Queue, Build and Convert, and must not set Run")
	case (t.Owns == nil) != t.Unowned:
		return errors.New("set Owns or Unowned, but not both; Unowned means that the arguments refer to no owned resource")
	}
	return nil
}

// newInvocation decodes arguments, which have passed the input schema, adds uploads and calls Validate.
func (t Tool[In, Out]) newInvocation(arguments []byte, uploads job.Files) (invocation, error) {
	bound := &typedInvocation[In, Out]{tool: t}
	if err := jsoncodec.Unmarshal(arguments, &bound.input); err != nil {
		return nil, err
	}
	if len(uploads) > 0 && t.Upload == nil {
		return nil, fmt.Errorf("tool %s takes no files, got %d", t.Name, len(uploads))
	}
	for _, name := range slices.Sorted(maps.Keys(uploads)) {
		if err := t.Upload(&bound.input, name, uploads[name]); err != nil {
			return nil, err
		}
	}
	if t.Validate != nil {
		return bound, t.Validate(bound.input)
	}
	return bound, nil
}

// newResponse validates and truncates the output and files of a tool that returned no error.
func (t *compiledTool) newResponse(call *Call, output any) Response {
	encoded, outputTruncated, outputErr := t.output.EncodeOutput(output, t.MaxOutput)
	files, filesTruncated, filesErr := reply.ConvertFiles(call.Files)
	if err := cmp.Or(outputErr, filesErr); err != nil {
		return Response{Status: InvalidOutput, Message: err.Error()}
	}
	return Response{
		Status: cmp.Or(call.Status, job.OK), Message: truncate.ShortenMessage(call.Message),
		Untrusted: true, Output: encoded, Files: files, Truncated: outputTruncated || filesTruncated,
	}
}

// typedInvocation implements invocation.
type typedInvocation[In, Out any] struct {
	tool  Tool[In, Out]
	input In
}

func (i *typedInvocation[In, Out]) getInput() any { return i.input }

func (i *typedInvocation[In, Out]) isOwner(ctx context.Context, caller Identity) (bool, error) {
	if i.tool.Unowned {
		return true, nil
	}
	return i.tool.Owns(ctx, caller, i.input)
}

func (i *typedInvocation[In, Out]) getApprovalReason(ctx context.Context, caller Identity) (string, error) {
	if i.tool.NeedsApproval == nil {
		return "", nil
	}
	return i.tool.NeedsApproval(ctx, caller, i.input)
}

func (i *typedInvocation[In, Out]) runTool(ctx context.Context, call *Call) (any, error) {
	input := i.input
	i.input = *new(In) // A large input can then be collected as soon as the tool has used it.
	return i.tool.Run(ctx, call, input)
}

func (i *typedInvocation[In, Out]) buildJob() (job.Job, error) {
	input := i.input
	i.input = *new(In)
	return i.tool.Job.Build(input)
}

func (i *typedInvocation[In, Out]) encodeRetainedInput() ([]byte, error) {
	if i.tool.Job.Retain == nil {
		return nil, nil
	}
	return jsoncodec.Encode(i.tool.Job.Retain(i.input))
}
