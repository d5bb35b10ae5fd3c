// Package testreport reads the report of a profile's test runner, which is untrusted.
// docs/profiles.md specifies its format.
package testreport

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"strings"

	"github.com/glovebox/glovebox/job"
)

const statusStarted job.Status = "started"

const (
	maxNameRunes    = 1000
	maxMessageRunes = 8000
)

// Report is the content of a report file.
type Report struct {
	// Tests are in the order in which they started.
	Tests []job.TestResult
	// IsFinished is true if the runner reported the end of its run.
	IsFinished bool
	// invalidLineNumber is the number of the first line that is not a record, or 0.
	invalidLineNumber int
}

type record struct {
	job.TestResult
	Finished bool `json:"finished"`
}

// Parse reads records up to the first invalid line. A test that started and has no result is failed.
func Parse(content []byte) Report {
	var report Report
	// runningTests maps a name to the indexes of the started tests that have no result yet.
	runningTests := map[string][]int{}
	lineNumber := 0
	for line := range bytes.Lines(content) {
		lineNumber++
		var r record
		err := json.Unmarshal(line, &r, jsontext.AllowInvalidUTF8(true))
		test := job.TestResult{
			Name: fmt.Sprintf("%.*s", maxNameRunes, r.Name), Status: r.Status,
			Message: fmt.Sprintf("%.*s", maxMessageRunes, r.Message),
		}
		report.IsFinished = err == nil && r.Finished
		switch indexes := runningTests[r.Name]; {
		case report.IsFinished:
		case err == nil && r.Status == statusStarted:
			runningTests[r.Name] = append(indexes, len(report.Tests))
			report.Tests = append(report.Tests,
				job.TestResult{Name: test.Name, Status: job.Failed, Message: "the test did not finish"})
		case err != nil || r.Status != job.OK && r.Status != job.Failed && r.Status != job.Skipped:
			report.invalidLineNumber = lineNumber
			return report
		case len(indexes) > 0:
			report.Tests[indexes[0]] = test
			runningTests[r.Name] = indexes[1:]
		default:
			report.Tests = append(report.Tests, test)
		}
	}
	return report
}

// DescribeFailure returns "" only if the runner finished, a test passed and none failed.
func (r Report) DescribeFailure() string {
	counts := map[job.Status]int{}
	var firstFailure job.TestResult
	for _, test := range r.Tests {
		if counts[test.Status]++; test.Status == job.Failed && counts[job.Failed] == 1 {
			firstFailure = test
		}
	}
	switch {
	case counts[job.Failed] > 0:
		summary, _, _ := strings.Cut(strings.TrimSpace(firstFailure.Message), "\n")
		return fmt.Sprintf("%d of %d tests passed; the first that failed is %.100q: %s",
			counts[job.OK], len(r.Tests), firstFailure.Name, summary)
	case r.invalidLineNumber > 0:
		return fmt.Sprintf("line %d of the test report is not a valid record", r.invalidLineNumber)
	case !r.IsFinished:
		return fmt.Sprintf("the test runner exited before it finished, after %d tests", len(r.Tests))
	case len(r.Tests) == 0:
		return "the test runner found no test"
	case counts[job.OK] == 0:
		return fmt.Sprintf("all %d tests were skipped", len(r.Tests))
	default:
		return ""
	}
}
