//go:build linux

package e2e

import (
	"bytes"
	"encoding/json/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/glovebox/glovebox/attachment"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/internal/testutil/docfixture"
	"github.com/glovebox/glovebox/job"
)

func (d *deployment) parseAttachment(t *testing.T, data []byte, options ...attachment.Option) attachment.Document {
	t.Helper()
	// The extension is deliberately misleading: the parser must detect the format from data.
	document, err := attachment.Parse(t.Context(), d.client, "upload.txt", data, options...)
	testutil.RequireNoError(t, err)
	return document
}

// assertDocument checks the document's status, and that its text or message contains every substring.
func assertDocument(t *testing.T, document attachment.Document, expected attachment.Status, substrings ...string) {
	t.Helper()
	if document.Status != expected {
		t.Errorf("expected status %s, got %s with message %q", expected, document.Status, document.Message)
	}
	for _, substring := range substrings {
		if !strings.Contains(document.Text+document.Message, substring) {
			t.Errorf("expected substring %q, got:\n%.2000s%s\nwarnings: %q",
				substring, document.Text, document.Message, document.Warnings)
		}
	}
}

func joinWarnings(document attachment.Document) string { return strings.Join(document.Warnings, "\n") }

// getParserDeployment returns the primary engine's deployment. Parsing takes seconds and does not depend on the engine.
func getParserDeployment(t *testing.T) *deployment {
	t.Helper()
	requireImages(t, attachment.Profile)
	return getSharedDeployment(t, getPrimaryEngineName())
}

func TestParse_SupportsEachFormat(t *testing.T) {
	requireImages(t, attachment.Profile)
	runOnEachEngine(t, func(t *testing.T, d *deployment) {
		for _, sample := range append(docfixture.BuildSamples(), docfixture.BuildToolSamples()...) {
			t.Run(sample.Name, func(t *testing.T) {
				t.Parallel()
				document := d.parseAttachment(t, sample.Data)
				assertDocument(t, document, attachment.OK, sample.ExpectedText)
				testutil.AssertContains(t, document.Type, sample.ExpectedType)
				testutil.AssertEqual(t, document.Receipt.Engine, d.engineName)
				if document.Incomplete {
					t.Errorf("expected a complete document, got Incomplete with warnings %q", document.Warnings)
				}
			})
		}
	})
}

// A short text has too few bytes for reliable detection. It must decode correctly, or report the uncertainty.
func TestParse_AmbiguousEncodingIsReported(t *testing.T) {
	d := getParserDeployment(t)
	for charset, texts := range map[string][]string{
		"gbk":       {"你好", "谢谢你", "电话：13800000000"},
		"shift_jis": {"はい", "請求書"},
	} {
		for _, text := range texts {
			document := d.parseAttachment(t, encodeText(charset, text))
			if document.Text != text+"\n" && !strings.Contains(document.Message+joinWarnings(document), "encoding") {
				t.Errorf("charset %s: expected text %q or a message about the encoding, got %+v", charset, text, document)
			}
		}
	}
	for charset, text := range map[string]string{"gbk": "会议改到下午三点", "shift_jis": "こんにちは"} {
		assertDocument(t, d.parseAttachment(t, encodeText(charset, text)), attachment.OK, text)
	}
}

func encodeText(charset, text string) []byte {
	return testutil.Must(testutil.Must(htmlindex.Get(charset)).NewEncoder().Bytes([]byte(text)))
}

func TestParse_DetectsTextEncoding(t *testing.T) {
	d := getParserDeployment(t)
	for charset, text := range map[string]string{
		"utf-16le":     "\uFEFFGrüße, 世界",
		"utf-16be":     "\uFEFFGrüße, 世界",
		"windows-1252": "Die schöne Frau zahlt 15,50 € für “Käse”.",
		"gbk":          "这是一个用于测试的中文文件，里面有一些常见的句子。",
		"shift_jis":    "これは日本語のテキストファイルです。",
	} {
		assertDocument(t, d.parseAttachment(t, encodeText(charset, text)), attachment.OK, strings.TrimPrefix(text, "\uFEFF"))
	}
}

func TestParse_InvalidInputGivesFailureStatus(t *testing.T) {
	d := getParserDeployment(t)
	for _, sample := range docfixture.BuildToolSamples() {
		document := d.parseAttachment(t, sample.Data[:len(sample.Data)/2])
		if document.Status != attachment.Corrupt && !document.Incomplete {
			t.Errorf("truncated %s: expected status corrupt or Incomplete, got %+v", sample.Name, document)
		}
	}
	assertDocument(t, d.parseAttachment(t, nil), attachment.Unsupported, "empty")
	tooManyPages := docfixture.BuildPDF(make([]docfixture.Page, 10_001)...)
	assertDocument(t, d.parseAttachment(t, tooManyPages), attachment.OutputLimit, "10001 pages")
	tooManyOCRPages := docfixture.BuildPDF(make([]docfixture.Page, 501)...)
	assertDocument(t, d.parseAttachment(t, tooManyOCRPages), attachment.OutputLimit, "need OCR")
}

func TestParse_ExceededLimitGivesLimitStatus(t *testing.T) {
	requireImages(t, attachment.Profile)
	scannedPage := docfixture.Page{Image: docfixture.RenderScan(docfixture.FormatSentence(1))}
	slowPDF := docfixture.BuildPDF(slices.Repeat([]docfixture.Page{scannedPage}, 60)...)
	// The parser loads the table as one XML element, which needs several times the memory limit.
	largeDOCX := docfixture.BuildDOCX("<w:tbl>"+strings.Repeat("<w:tr/>", 2_000_000)+"</w:tbl>", nil)
	runOnEachEngine(t, func(t *testing.T, d *deployment) {
		document := d.parseAttachment(t, slowPDF, attachment.WithLimits(job.Limits{Timeout: job.Duration(time.Second)}))
		assertDocument(t, document, attachment.Timeout)
		testutil.AssertEqual(t, document.Incomplete, true)

		document = d.parseAttachment(t, largeDOCX, attachment.WithLimits(job.Limits{Memory: 48 * job.MiB}))
		assertDocument(t, document, attachment.MemoryLimit)
	})
}

func TestParseCommand_HandlesDirectoryStdinAndFailure(t *testing.T) {
	requireImages(t, attachment.Profile)
	inputDirectory := t.TempDir()
	canaryPath := testutil.WriteTempFile(t, "canary", "outside the input directory")
	testutil.RequireNoError(t, os.Symlink(canaryPath, filepath.Join(inputDirectory, "link")))
	testutil.RequireNoError(t, os.Mkdir(filepath.Join(inputDirectory, "sub"), 0o700))
	docx := docfixture.BuildDOCX(docfixture.FormatParagraphs(1), nil)
	for name, data := range map[string][]byte{
		"a.pdf": docx, "b.bin": {0, 1, 2}, "sub/-c d.txt": []byte("hello"), ".hidden": {1},
	} {
		testutil.RequireNoError(t, os.WriteFile(filepath.Join(inputDirectory, name), data, 0o600))
	}

	outputDirectory := filepath.Join(inputDirectory, "out")
	result := runCommand(t, newGloveboxCommand(t,
		"parse", "--json", "--out", outputDirectory, inputDirectory, filepath.Join(inputDirectory, "missing")))
	var statuses []string
	for line := range strings.Lines(result.stdout) {
		var document attachment.Document
		testutil.RequireNoError(t, json.Unmarshal([]byte(line), &document))
		statuses = append(statuses, strings.TrimPrefix(document.File, inputDirectory)+" "+string(document.Status))
	}
	testutil.AssertEqual(t, statuses, []string{
		"/a.pdf ok", "/b.bin unsupported", "/link invalid_args", "/sub/-c d.txt ok", "/missing invalid_args",
	})
	savedText := testutil.Must(os.ReadFile(filepath.Join(outputDirectory, "sub", "-c d.txt.md")))
	testutil.AssertEqual(t, string(savedText), "hello\n")

	stdinCommand := newGloveboxCommand(t, "parse", "-")
	stdinCommand.Stdin = bytes.NewReader(docx)
	result = runCommand(t, stdinCommand)
	testutil.AssertEqual(t, result.exitCode, 0)
	testutil.AssertEqual(t, result.stdout, docfixture.FormatSentence(0)+"\n")

	result = runCommand(t, newGloveboxCommand(t, "parse", filepath.Join(inputDirectory, "b.bin")))
	testutil.AssertEqual(t, result.exitCode, 1)
	testutil.AssertContains(t, result.stdout+result.stderr, "b.bin: unsupported")
}
