//go:build linux

package e2e

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"flag"
	"io"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/glovebox/glovebox/attachment"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

// corpusCase is one line of a file in $GLOVEBOX_CORPUS/programs.
type corpusCase struct {
	Name string  `json:"name"`
	Job  job.Job `json:"job"`
	// ExpectedFields holds JSON fields of the result. The value of "files" may be a list of file names.
	// "case_statuses" and "test_statuses" list the status of each case or test.
	ExpectedFields map[string]any `json:"expect"`
}

var wholeCorpus = flag.Bool("whole-corpus", false, "run every program of the large sets on the docker engine too")

// The docker engine needs minutes for a data set with more than largeDatasetSize
// cases, so by default it runs one case in every dockerSampleInterval.
const (
	largeDatasetSize     = 50
	dockerSampleInterval = 20
)

// requireCorpusDirectory returns $GLOVEBOX_CORPUS, and skips the test if it is not set.
func requireCorpusDirectory(t *testing.T) string {
	t.Helper()
	directory := os.Getenv("GLOVEBOX_CORPUS")
	if directory == "" {
		t.Skip("GLOVEBOX_CORPUS is not set")
	}
	return directory
}

func TestCorpus_ProgramsGiveExpectedResults(t *testing.T) {
	pattern := filepath.Join(requireCorpusDirectory(t), "programs", "*.jsonl")
	datasetPaths := testutil.Must(filepath.Glob(pattern))
	if len(datasetPaths) == 0 {
		t.Fatalf("expected files that match %s, got none", pattern)
	}
	datasetPaths = append(datasetPaths, filepath.Join(requireCorpusDirectory(t), "regressions", "programs.jsonl"))
	runOnEachEngine(t, func(t *testing.T, d *deployment) {
		for _, datasetPath := range datasetPaths {
			t.Run(strings.TrimSuffix(filepath.Base(datasetPath), ".jsonl"), func(t *testing.T) {
				runCorpusCases(t, d, readCorpusCases(datasetPath))
			})
		}
	})
}

func runCorpusCases(t *testing.T, d *deployment, cases []corpusCase) {
	isSampled := d.engineName == "docker" && !*wholeCorpus && len(cases) > largeDatasetSize
	checkedProfiles := map[string]bool{}
	for i, c := range cases {
		if isSampled && i%dockerSampleInterval != 0 {
			continue
		}
		if !checkedProfiles[c.Job.Profile] {
			requireImages(t, c.Job.Profile)
			checkedProfiles[c.Job.Profile] = true
		}
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			c.checkResult(t, d.runJob(t, c.Job))
		})
	}
}

func readCorpusCases(path string) (cases []corpusCase) {
	decoder := jsontext.NewDecoder(bytes.NewReader(testutil.Must(os.ReadFile(path))))
	for {
		var c corpusCase
		err := json.UnmarshalDecode(decoder, &c)
		if errors.Is(err, io.EOF) {
			return cases
		}
		testutil.MustSucceed(err)
		cases = append(cases, c)
	}
}

func (c corpusCase) checkResult(t *testing.T, result job.Result) {
	var actualFields map[string]any
	testutil.RequireNoError(t, json.Unmarshal(testutil.Must(json.Marshal(result)), &actualFields))
	for field, listField := range map[string]string{"case_statuses": "cases", "test_statuses": "tests"} {
		items, _ := actualFields[listField].([]any)
		var statuses []any
		for _, item := range items {
			statuses = append(statuses, item.(map[string]any)["status"])
		}
		actualFields[field] = statuses
	}
	for field, expected := range c.ExpectedFields {
		if names, isList := expected.([]any); isList && field == "files" {
			for _, name := range names {
				if _, found := result.Files[name.(string)]; !found {
					t.Errorf("expected file %q, got %q", name, slices.Sorted(maps.Keys(result.Files)))
				}
			}
		} else if actual := actualFields[field]; !reflect.DeepEqual(actual, expected) {
			t.Errorf("field %s: expected %.500q, got %.500q",
				field, testutil.Must(json.Marshal(expected)), testutil.Must(json.Marshal(actual)))
		}
	}
	if t.Failed() {
		t.Logf("message %q, stderr:\n%.2000s", result.Message, result.Stderr)
	}
}

func TestCorpus_AttachmentsGiveExpectedText(t *testing.T) {
	directory := filepath.Join(requireCorpusDirectory(t), "attachments")
	var manifest []struct {
		File               string            `json:"file"`
		ExpectedStatus     attachment.Status `json:"expect"`
		ExpectedSubstrings []string          `json:"contains"`
	}
	manifestJSON := testutil.Must(os.ReadFile(filepath.Join(directory, "manifest.json")))
	testutil.RequireNoError(t, json.Unmarshal(manifestJSON, &manifest))
	if len(manifest) == 0 {
		t.Fatal("expected entries in manifest.json, got none")
	}
	d := getParserDeployment(t)
	for _, entry := range manifest {
		t.Run(entry.File, func(t *testing.T) {
			t.Parallel()
			document := d.parseAttachment(t, testutil.Must(os.ReadFile(filepath.Join(directory, entry.File))))
			document.Text = normalizeMarkdown(document.Text)
			assertDocument(t, document, entry.ExpectedStatus)
			for _, substring := range entry.ExpectedSubstrings {
				assertDocument(t, document, entry.ExpectedStatus, normalizeMarkdown(substring))
			}
		})
	}
}

// normalizeMarkdown removes emphasis markers and escapes, and collapses whitespace.
func normalizeMarkdown(text string) string {
	unformatted := strings.NewReplacer("*", "", "_", "", `\`, "").Replace(text)
	return strings.Join(strings.Fields(unformatted), " ")
}
