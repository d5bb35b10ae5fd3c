//go:build linux

package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/glovebox/glovebox/bench/internal/measure"
	"github.com/glovebox/glovebox/job"
)

const caseCount = 50

var sumCase = job.Case{Stdin: job.Bytes("2 3\n"), Expected: new(job.Bytes("5"))}

// casePrograms each solve sumCase.
var casePrograms = []struct{ name, profileName, source string }{
	{"Python", "python", "print(sum(map(int, input().split())))"},
	{"pandas", "python-data", "import pandas as pd\nprint(pd.Series(map(int, input().split())).sum())"},
	{"Node", "node", "const [a, b] = require('fs').readFileSync(0, 'utf8').split(' ').map(Number); console.log(a + b);"},
	{"Bash", "bash", "read a b; echo $((a + b))"},
}

// runCasesSuite measures what grading adds to a program: its cases, and the capture of its output.
func runCasesSuite(ctx context.Context, opts options) error {
	batch, err := startBatch(opts, "native")
	if err != nil {
		return err
	}
	defer batch.Close()
	printHeader(fmt.Sprintf("One case of %d", caseCount), "glovebox, ms", "Bare process, ms", "Faster by")
	for _, program := range casePrograms {
		if strings.Contains(program.name, opts.rowFilter) {
			w := newWorkload(program.name, program.profileName, []byte(program.source))
			if err := compareCaseCost(ctx, batch, w); err != nil {
				return err
			}
		}
	}
	if opts.rowFilter != "" {
		return nil
	}
	if err := compareCaseCounts(batch); err != nil {
		return err
	}
	return comparePrintCost(ctx, batch)
}

// comparePrintCost reports the wall time that a print-heavy program is charged, and the latency of its whole job.
func comparePrintCost(ctx context.Context, batch *batchProcess) error {
	w := newWorkload("prints", "python", []byte("for i in range(1_000_000):\n    print(i)"))
	bareExecutor, unmountImage, err := newBareExecutor(ctx, w.profile)
	if err != nil {
		return err
	}
	defer unmountImage()
	var wallTimes []time.Duration
	medians, err := measureMedians(w.newOperation(bareExecutor), func(int) error {
		result, err := batch.RunJob(w.jobs[0])
		wallTimes = append(wallTimes, time.Duration(result.Usage.WallMS*float64(time.Millisecond)))
		return err
	})
	if err != nil {
		return err
	}
	bareTime := medians[0]
	printHeader("A million `print` calls", "glovebox, ms", "Plain Python to a pipe, ms", "Costs")
	printCostRow := func(name string, duration time.Duration) {
		printRow(name, measure.FormatMilliseconds(duration), measure.FormatMilliseconds(bareTime),
			fmt.Sprintf("%.2fx", float64(duration)/float64(bareTime)))
	}
	printCostRow("The program's wall time", measure.NewSamples(wallTimes[1:]).Median())
	printCostRow("From submit to decoded result", medians[1])
	return nil
}

// compareCaseCost compares a whole job of caseCount cases, divided by caseCount, with one bare process.
func compareCaseCost(ctx context.Context, batch *batchProcess, w workload) error {
	w.jobs[0].Stdin = sumCase.Stdin
	w.jobs[0].Cases = slices.Repeat([]job.Case{sumCase}, caseCount)
	medians, err := measureBesideBare(ctx, batch, w)
	if err == nil {
		printSpeedupRow(w.name, medians[0]/time.Duration(caseCount), medians[1])
	}
	return err
}

func compareCaseCounts(batch *batchProcess) error {
	const sumProgram = "#include <bits/stdc++.h>\n" +
		"int main() { long a, b; std::cin >> a >> b; std::cout << a + b << '\\n'; }"
	oneCase := newWorkload("cases", "cpp", []byte(sumProgram))
	hundredCases := newWorkload("cases", "cpp", []byte(sumProgram))
	oneCase.jobs[0].Cases = []job.Case{sumCase}
	hundredCases.jobs[0].Cases = slices.Repeat(oneCase.jobs[0].Cases, 100)
	e := batch.newExecutor()
	medians, err := measureMedians(oneCase.newOperation(e), hundredCases.newOperation(e))
	if err == nil {
		fmt.Printf("\nA C++ program with 1 case: %s ms; with 100: %s ms (%.2fx).\n",
			measure.FormatMilliseconds(medians[0]), measure.FormatMilliseconds(medians[1]),
			float64(medians[1])/float64(medians[0]))
	}
	return err
}
