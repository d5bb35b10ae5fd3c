package gateway_test

import (
	"context"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/gateway/internal/gatewaytest"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

func TestConfigValidate_RejectsUnsafeDefinitions(t *testing.T) {
	t.Parallel()
	type definition struct {
		tool   gateway.Tool[gatewaytest.Text, empty]
		config gateway.Config
	}
	type bytesInput struct {
		Data job.Bytes `json:"data"`
	}
	for expectedText, modify := range map[string]func(*definition){
		"set Owns":                           func(d *definition) { d.tool.Unowned = false },
		"risk":                               func(d *definition) { d.tool.Risk = "" },
		"permission must be resource:action": func(d *definition) { d.tool.Permission = "text:*" },
		"Name field must be":                 func(d *definition) { d.tool.Name = "a b" },
		`format for "txet"`: func(d *definition) {
			d.tool.Formats = map[string]gateway.Format{"txet": gateway.Identifier}
		},
		`format for "data"`: func(d *definition) {
			// The base64 form of job.Bytes would bypass a format.
			d.tool.Input = testutil.Must(gateway.SchemaFor[bytesInput]())
			d.tool.Formats = map[string]gateway.Format{"data": gateway.Identifier}
		},
		"$ref":           func(d *definition) { d.tool.Input = &jsonschema.Schema{Type: "object", Ref: "#"} },
		"twice":          func(d *definition) { d.config.Tools = append(d.config.Tools, d.tool) },
		"not registered": func(d *definition) { d.config.Tasks = map[string][]string{"x": {"typo"}} },

		"TenantJobs must not be negative, got -1": func(d *definition) { d.config.TenantJobs = -1 },
		"must not exceed the call retention":      func(d *definition) { d.config.ApprovalTTL = 48 * time.Hour },
	} {
		d := definition{tool: gateway.Tool[gatewaytest.Text, empty]{
			Name: "t", Policy: readOnlyPolicy, Unowned: true,
			Run: func(context.Context, *gateway.Call, gatewaytest.Text) (empty, error) { return empty{}, nil },
		}}
		modify(&d)
		d.config.Tools = append(d.config.Tools, d.tool)
		testutil.AssertErrorContains(t, d.config.Validate(), expectedText)
	}
}
