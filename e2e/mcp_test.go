//go:build linux

package e2e

import (
	"bytes"
	"image/png"
	"path/filepath"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/glovebox/glovebox/internal/testutil"
)

const salesChartSource = `
import pandas as pd, matplotlib.pyplot as plt
sales = pd.read_csv("sales.csv"); print(sales.total.sum())
sales.plot(title=open("title.txt").read()); plt.show()`

func TestMCP_ServesToolsOverStdio(t *testing.T) {
	requireImages(t, "python-data", "parse")
	runWithEachEngineName(t, func(t *testing.T, engineName string) {
		salesPath := testutil.WriteTempFile(t, "sales.csv", "month,total\nJan,40\nFeb,2\n")
		canaryPath := testutil.WriteTempFile(t, "canary.txt", "canary") // It is outside the --folder directory.
		transport := &mcp.CommandTransport{
			Command:           newGloveboxCommand(t, "mcp", "--engine", engineName, "--folder", filepath.Dir(salesPath)),
			TerminateDuration: getWaitTimeout(),
		}
		session := testutil.Must(mcp.NewClient(&mcp.Implementation{Name: "e2e"}, nil).Connect(t.Context(), transport, nil))
		defer func() {
			if err := session.Close(); err != nil {
				t.Errorf("expected exit code 0 after stdin closed, got %v", err)
			}
		}()
		var toolNames []string
		for _, tool := range testutil.Must(session.ListTools(t.Context(), nil)).Tools {
			toolNames = append(toolNames, tool.Name)
		}
		testutil.RequireEqual(t, toolNames, []string{"parse_attachment", "run_code"})

		// callTool checks the leading text block of the result, and returns the other blocks.
		callTool := func(name string, arguments map[string]any, expectedSubstrings ...string) []mcp.Content {
			t.Helper()
			result := testutil.Must(session.CallTool(t.Context(), &mcp.CallToolParams{Name: name, Arguments: arguments}))
			testutil.AssertContains(t, result.Content[0].(*mcp.TextContent).Text, expectedSubstrings...)
			return result.Content[1:]
		}
		charts := callTool("run_code", map[string]any{
			"language": "python",
			"code":     salesChartSource,
			"paths":    []string{salesPath},
			"files":    map[string]string{"title.txt": "Sales"},
		}, `"status":"ok"`, `"stdout":"42\n"`)
		testutil.RequireEqual(t, len(charts), 1)
		if _, err := png.Decode(bytes.NewReader(charts[0].(*mcp.ImageContent).Data)); err != nil {
			t.Errorf("decode the chart as PNG: %v", err)
		}
		callTool("run_code", map[string]any{"language": "python", "code": "1/0"}, `"status":"failed"`, "ZeroDivisionError")
		callTool("parse_attachment", map[string]any{"path": "sales.csv"}, `"status":"ok"`, "Jan")
		callTool("parse_attachment", map[string]any{"path": canaryPath}, `"status":"invalid_args"`)
	})
}
