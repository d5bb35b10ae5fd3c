//go:build linux && cgo

package main

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/glovebox/glovebox/bench/internal/measure"
	"github.com/glovebox/glovebox/internal/testutil/docfixture"
)

const baselineImage = "glovebox/parse-bench"

// timingScript takes a run count and a command, and prints the duration of each run in microseconds.
const timingScript = `for _ in $(seq %d); do
	start=${EPOCHREALTIME/./}; %s > /dev/null; echo $((${EPOCHREALTIME/./} - start))
done`

//go:embed Dockerfile
var dockerfile []byte

// baselineTool is a shell command that converts the file "$f" to text.
type baselineTool struct {
	name        string
	command     string
	sampleCount int
}

var (
	pandoc         = baselineTool{"pandoc", `pandoc -t gfm "$f"`, 5}
	tesseract      = baselineTool{"tesseract", `tesseract "$f" - -l eng+chi_sim`, 3}
	calc           = baselineTool{"LibreOffice", `soffice --headless --convert-to csv "$f"`, 3}
	impress        = baselineTool{"LibreOffice", `soffice --headless --convert-to fodp "$f"`, 3}
	scannedPDFTool = baselineTool{"pdftoppm, tesseract", `pdftoppm -gray -r 300 "$f" | tesseract - - -l eng+chi_sim`, 3}

	toolByExtension = map[string]baselineTool{
		".pdf": {"pdftotext", `pdftotext "$f" -`, 15},
		".doc": {"LibreOffice", `soffice --headless --cat "$f"`, 3},
		".png": tesseract, ".jpg": tesseract, ".tiff": tesseract,
		".xlsx": calc, ".xls": calc, ".ods": calc,
		".pptx": impress, ".ppt": impress,
		".docx": pandoc, ".odt": pandoc, ".rtf": pandoc, ".html": pandoc, ".epub": pandoc, ".csv": pandoc,
	}
)

// baselineContainer is a running container that is based on the parse image.
// The tools are timed inside it, so the measurements exclude Docker's overhead.
type baselineContainer struct{ id string }

func runDocker(ctx context.Context, stdin []byte, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "docker", args...)
	cmd.Stdin = bytes.NewReader(stdin)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("docker %s: %w: %s", args[0], err, &stderr)
	}
	return stdout, nil
}

func startBaselineContainer(ctx context.Context) (*baselineContainer, error) {
	// Without this check, docker build would try to pull a missing glovebox/parse from a registry.
	if _, err := runDocker(ctx, nil, "image", "inspect", "glovebox/parse"); err != nil {
		return nil, fmt.Errorf(`inspect glovebox/parse (run "glovebox images build parse" first): %w`, err)
	}
	if _, err := runDocker(ctx, dockerfile, "build", "--network=host", "--tag", baselineImage, "-"); err != nil {
		return nil, err
	}
	id, err := runDocker(ctx, nil, "run", "--detach", "--rm", "--pull", "never", "--network", "none",
		"--workdir", "/tmp", baselineImage, "sleep", "1800")
	return &baselineContainer{strings.TrimSpace(string(id))}, err
}

// Close removes the container. If that fails, the container exits when its sleep command does.
func (c *baselineContainer) Close() {
	_, _ = runDocker(context.Background(), nil, "rm", "--force", c.id)
}

// runScript runs script in Bash, with file saved at the path "$f".
func (c *baselineContainer) runScript(ctx context.Context, file docfixture.File, script string) ([]byte, error) {
	return runDocker(ctx, file.Data, "exec", "--interactive", "--env", "f="+file.Name, c.id,
		"bash", "-c", `set -eo pipefail; cat > "$f"; `+script)
}

// measureTool returns the median time that tool takes to convert file.
func (c *baselineContainer) measureTool(
	ctx context.Context, tool baselineTool, file docfixture.File, sampleCount int,
) (time.Duration, error) {
	if *quick {
		sampleCount = 1
	}
	stdout, err := c.runScript(ctx, file, fmt.Sprintf(timingScript, sampleCount, tool.command))
	if err != nil {
		return 0, fmt.Errorf("run %s on %s: %w", tool.name, file.Name, err)
	}
	var durations []time.Duration
	for field := range strings.FieldsSeq(string(stdout)) {
		microseconds, err := strconv.Atoi(field)
		if err != nil {
			return 0, err
		}
		durations = append(durations, time.Duration(microseconds)*time.Microsecond)
	}
	return measure.NewSamples(durations).Median(), nil
}

// regenerateOfficeFile replaces an Office fixture with a file that LibreOffice writes, because
// the fixtures contain only the parts that glovebox parses. It returns other files unchanged.
func (c *baselineContainer) regenerateOfficeFile(ctx context.Context, file docfixture.File) (docfixture.File, error) {
	var source docfixture.File
	switch filepath.Ext(file.Name) {
	case ".docx", ".doc", ".odt", ".rtf":
		source = docfixture.File{Name: "source.docx", Data: docfixture.BuildDOCX(docfixture.FormatParagraphs(200), nil)}
		file.ExpectedText = docfixture.FormatSentence(199)
	case ".xlsx", ".xls", ".ods":
		source = docfixture.File{Name: "source.xlsx", Data: docfixture.BuildXLSX(200)}
		file.ExpectedText = "| Item 199 | 199 | $245,665.50 | 2024-07-18 |"
	case ".pptx", ".ppt":
		source = docfixture.File{Name: "source.pptx", Data: docfixture.BuildPPTX(10)}
		file.ExpectedText = docfixture.FormatSentence(10)
	default:
		return file, nil
	}
	return c.convertFile(ctx, source, file)
}

// convertFile returns target with Data set to source, converted by LibreOffice to the format of target.Name.
func (c *baselineContainer) convertFile(ctx context.Context, source, target docfixture.File) (docfixture.File, error) {
	extension := filepath.Ext(target.Name)
	script := `soffice --headless --convert-to ` + extension[1:] + ` --outdir converted "$f" > /dev/null; ` +
		`cat "converted/${f%.*}"` + extension
	var err error
	target.Data, err = c.runScript(ctx, source, script)
	return target, err
}
