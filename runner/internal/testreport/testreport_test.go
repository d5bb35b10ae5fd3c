package testreport

import (
	"strings"
	"testing"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

const (
	started  = `{"name":"b","status":"started"}`
	passed   = `{"name":"a","status":"ok"}`
	failed   = `{"name":"b","status":"failed","message":"1 != 2\ntraceback"}`
	skipped  = `{"name":"c","status":"skipped"}`
	finished = `{"finished":true}`
)

func parseLines(lines ...string) Report { return Parse([]byte(strings.Join(lines, "\n"))) }

func TestParse_OrdersTestsByStart(t *testing.T) {
	testutil.AssertEqual(t, parseLines(started, passed, failed, skipped, finished).Tests, []job.TestResult{
		{Name: "b", Status: job.Failed, Message: "1 != 2\ntraceback"},
		{Name: "a", Status: job.OK},
		{Name: "c", Status: job.Skipped},
	})
}

func TestDescribeFailure_AcceptsOnlyFinishedRunWithPass(t *testing.T) {
	for expected, lines := range map[string][]string{
		"": {passed, skipped, finished},
		`1 of 2 tests passed; the first that failed is "b": 1 != 2`:                  {passed, failed, finished},
		`1 of 2 tests passed; the first that failed is "b": the test did not finish`: {passed, started, finished},
		"the test runner exited before it finished, after 0 tests":                   {},
		"the test runner exited before it finished, after 1 tests":                   {finished, passed},
		"the test runner found no test":                                              {finished},
		"all 1 tests were skipped":                                                   {skipped, finished},
		"line 2 of the test report is not a valid record":                            {passed, `{"status":"x"}`, finished},
		"line 3 of the test report is not a valid record":                            {passed, finished, `{"na`},
	} {
		testutil.AssertEqual(t, parseLines(lines...).DescribeFailure(), expected)
	}
}

func TestParse_ReplacesInvalidUTF8(t *testing.T) {
	report := parseLines("{\"name\":\"\xff\\ud800\",\"status\":\"ok\"}", finished)
	testutil.AssertEqual(t, report.Tests, []job.TestResult{{Name: "\ufffd\ufffd", Status: job.OK}})
}
