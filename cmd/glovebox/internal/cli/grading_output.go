package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/glovebox/glovebox/job"
)

// maxCaseStderrBytes bounds the end of a failed case's stderr that is printed.
const maxCaseStderrBytes = 4 << 10

// printBuildOutput prints the compiler's diagnostics, unless the result's streams already hold them.
func (a *app) printBuildOutput(result job.Result) {
	if len(result.BuildOutput) > 0 && result.Status != job.CompileError {
		a.printHint("build output:\n" + strings.TrimRight(string(result.BuildOutput), "\n"))
	}
}

// printCases prints a table of cases and the passed count, and then the stderr of the first case that failed.
func (a *app) printCases(cases []job.CaseResult) error {
	if len(cases) == 0 {
		return nil
	}
	table := a.newTable("CASE", "STATUS", "WALL MS", "MESSAGE")
	counts := map[job.Status]int{}
	var firstFailure *job.CaseResult
	for index, caseResult := range cases {
		caseResult.Name = cmp.Or(caseResult.Name, strconv.Itoa(index+1))
		wallTime := fmt.Sprintf("%.1f", caseResult.Usage.WallMS)
		if caseResult.Status == job.Skipped {
			wallTime = "-"
		}
		table.addRow(caseResult.Name, caseResult.Status, wallTime, caseResult.Message)
		counts[caseResult.Status]++
		if caseResult.Status != job.OK && firstFailure == nil {
			firstFailure = &caseResult
		}
	}
	summary := formatPassedCount(counts, len(cases), "cases")
	if firstFailure != nil {
		summary += "; the first failure is case " + strings.Join(strings.Fields(firstFailure.Name), " ")
	}
	fmt.Fprintln(table, summary)
	if err := table.Flush(); err != nil {
		return err
	}
	if firstFailure != nil && len(firstFailure.Stderr) > 0 {
		stderr := firstFailure.Stderr[max(len(firstFailure.Stderr)-maxCaseStderrBytes, 0):]
		a.printHint(fmt.Sprintf("stderr of case %s:\n%s", firstFailure.Name, strings.TrimRight(string(stderr), "\n")))
	}
	return nil
}

// printTests prints a table of tests and the passed count. The runner's own output has the complete messages.
func (a *app) printTests(tests []job.TestResult) error {
	if len(tests) == 0 {
		return nil
	}
	if a.stdout.IsMidLine() {
		fmt.Fprintln(a.stdout)
	}
	table := a.newTable("TEST", "STATUS", "MESSAGE")
	counts := map[job.Status]int{}
	for _, test := range tests {
		firstLine, _, _ := strings.Cut(strings.TrimSpace(test.Message), "\n")
		table.addRow(test.Name, test.Status, fmt.Sprintf("%.200s", firstLine))
		counts[test.Status]++
	}
	fmt.Fprintln(table, formatPassedCount(counts, len(tests), "tests"))
	return table.Flush()
}

func formatPassedCount(counts map[job.Status]int, totalCount int, pluralName string) string {
	summary := fmt.Sprintf("%d of %d %s passed", counts[job.OK], totalCount, pluralName)
	if skippedCount := counts[job.Skipped]; skippedCount > 0 {
		summary += fmt.Sprintf(", %d skipped", skippedCount)
	}
	return summary
}
