package gateway

import (
	"context"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/glovebox/glovebox/gateway/internal/auth"
	"github.com/glovebox/glovebox/job"
)

// Description is the part of a tool's definition that callers can read.
type Description struct {
	Name         string             `json:"name"`
	Description  string             `json:"description"`
	InputSchema  *jsonschema.Schema `json:"input_schema"`
	OutputSchema *jsonschema.Schema `json:"output_schema"`
	ReadOnly     bool               `json:"read_only"`
	MaxInput     int64              `json:"max_input_bytes"`
}

// Tools returns the tools that credential may call in task, sorted by name.
// An empty task selects the credential's first.
func (g *Gateway) Tools(ctx context.Context, credential, task string) ([]Description, error) {
	caller, err := g.Authenticate(ctx, credential)
	if err != nil {
		return nil, err
	}
	task, allowed := auth.ResolveTask(caller, task)
	if !allowed {
		return nil, errTaskForbidden
	}
	descriptions := []Description{}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(g.policy.TaskTools[task]))) {
		if g.policy.CanCall(caller, task, name) {
			descriptions = append(descriptions, g.tools[name].description)
		}
	}
	return descriptions, nil
}

// Dialect is a model API's format for tool definitions.
type Dialect string

// The values of Dialect. The empty Dialect leaves each Description unchanged.
const (
	OpenAI          Dialect = "openai"
	OpenAIResponses Dialect = "openai-responses"
	Anthropic       Dialect = "anthropic"
)

type jsonObject = map[string]any

var dialectConverters = map[Dialect]func(Description) any{
	"": func(tool Description) any { return tool },
	OpenAI: func(tool Description) any {
		function := jsonObject{"name": tool.Name, "description": tool.Description, "parameters": tool.InputSchema}
		return jsonObject{"type": "function", "function": function}
	},
	OpenAIResponses: func(tool Description) any {
		return jsonObject{
			"type": "function", "name": tool.Name, "description": tool.Description, "parameters": tool.InputSchema,
			"strict": false, // Strict mode would make every optional argument required.
		}
	},
	Anthropic: func(tool Description) any {
		return jsonObject{"name": tool.Name, "description": tool.Description, "input_schema": tool.InputSchema}
	},
}

// Functions returns the value of the "tools" field in a request to a model API.
func Functions(tools []Description, dialect Dialect) ([]any, error) {
	convertTool, known := dialectConverters[dialect]
	if !known {
		return nil, Refuse(job.InvalidArgs, "the format %.40q is not one of %s, %s and %s",
			dialect, OpenAI, OpenAIResponses, Anthropic)
	}
	functions := make([]any, len(tools))
	for i, tool := range tools {
		functions[i] = convertTool(tool)
	}
	return functions, nil
}
