package gateway

import (
	"context"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/glovebox/glovebox/gateway/internal/schema"
	"github.com/glovebox/glovebox/job"
)

// Tool is a function that a model can call. In and Out are structs, or other types
// that encode as a JSON object. They follow the rules of encoding/json.
type Tool[In, Out any] struct {
	Name string
	// Description is shown to the model, so it must not contain internal details.
	Description string
	Policy

	// Input and Output default to the schemas of In and Out.
	Input, Output *jsonschema.Schema
	// Formats validates string arguments by dotted path, such as "links.url".
	// Each item of an array on the path is validated.
	Formats map[string]Format
	// Validate checks constraints that a schema cannot express. Its error is returned to the caller.
	Validate func(in In) error
	// Upload adds an uploaded file to in. It runs after the schema and Formats, and before Validate.
	Upload func(in *In, name string, content job.Bytes) error

	// Owns reports whether caller may access the resources that in refers to. It must
	// return false for one that does not exist. Exactly one of Owns and Unowned is required.
	Owns func(ctx context.Context, caller Identity, in In) (bool, error)
	// Unowned declares that the arguments refer to no resource that has an owner.
	Unowned bool
	// NeedsApproval returns a non-empty reason for a call that another user must approve.
	NeedsApproval func(ctx context.Context, caller Identity, in In) (reason string, err error)

	// Run executes the call. An error from Refuse is returned to the caller. Any other error is
	// logged, so it must contain no user data, and makes the status Unknown unless ReadOnly is set.
	Run func(ctx context.Context, call *Call, in In) (Out, error)
	// Job replaces Run in a tool whose calls are sandbox jobs.
	Job *JobRunner[In, Out]
}

// Definition is a Tool with any type arguments.
type Definition interface{ compileTool() (*compiledTool, error) }

// Call is the parameter through which Tool.Run reads the call's metadata and sets its status and files.
type Call struct {
	Caller Identity
	// Key is unique to the tenant, user and request id. Pass it to any
	// service that accepts an idempotency key.
	Key string
	// Approved is true if another user approved this call.
	Approved bool
	// MaxOutput is the size to which the output is truncated. A tool can use it to paginate instead.
	MaxOutput job.Size
	// Live streams output while the tool runs. It is nil unless Request.Async or Request.OnOutput is set.
	Live job.OutputFunc

	// Status and Message replace the status ok, for a call that ran and failed.
	Status  job.Status
	Message string
	// Files are returned with the output, up to 128 MiB in total.
	Files job.Files
}

// SchemaFor infers the schema of T, which a tool can modify. A field's `jsonschema`
// tag is its description, and omitempty or omitzero makes it optional.
func SchemaFor[T any]() (*jsonschema.Schema, error) { return schema.InferSchema[T]() }
