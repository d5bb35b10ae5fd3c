//go:build linux

// Command sandbox compares glovebox with bare processes, docker run and
// go-judge, and prints Markdown tables. Run it as root on an idle machine.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

type options struct {
	gloveboxPath    string
	goJudgeURL      string
	corpusDirectory string
	chartPath       string
	// rowFilter selects the rows whose name contains it.
	rowFilter string
	// duration is the length of each throughput measurement.
	duration time.Duration
}

// privateMountsEnv is set in the child process that runs in a private mount namespace.
const privateMountsEnv = "GLOVEBOX_BENCH_PRIVATE_MOUNTS"

func main() {
	if err := runBenchmark(); err != nil {
		fmt.Fprintln(os.Stderr, "sandbox:", err)
		os.Exit(1)
	}
}

func runBenchmark() error {
	var opts options
	defaultPath := filepath.Join(cmp.Or(os.Getenv("GLOVEBOX_TOOLS"), "bin"), "glovebox")
	flag.StringVar(&opts.gloveboxPath, "glovebox", defaultPath, "`path` of the executable to measure")
	flag.StringVar(&opts.goJudgeURL, "go-judge", os.Getenv("GO_JUDGE_URL"),
		"`URL` of a go-judge server that mounts the python-data image's /usr")
	flag.StringVar(&opts.corpusDirectory, "corpus", os.Getenv("GLOVEBOX_CORPUS"),
		"`directory` whose programs/ contains HumanEval and PandasEval")
	flag.StringVar(&opts.chartPath, "chart", "bench/rates.svg",
		"`file` for the throughput chart, written when go-judge is measured")
	flag.StringVar(&opts.rowFilter, "only", "", "measure only the rows whose name contains this `text`")
	flag.DurationVar(&opts.duration, "duration", 6*time.Second, "length of each throughput measurement")
	suiteNames := flag.String("suites", "native,latency,memory,docker,languages,cases,cold",
		"comma-separated suites to run")
	flag.Parse()

	// Bare processes need mounts inside their images. A private mount namespace removes them on exit.
	if os.Getenv(privateMountsEnv) == "" {
		child := exec.Command("/proc/self/exe", os.Args[1:]...)
		child.Env = append(os.Environ(), privateMountsEnv+"=1")
		child.Stdout = os.Stdout
		child.Stderr = os.Stderr
		child.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
		return child.Run()
	}
	suiteByName := map[string]func(context.Context, options) error{
		"native":    runNativeSuite,
		"latency":   runLatencySuite,
		"memory":    runMemorySuite,
		"docker":    runDockerSuite,
		"languages": runLanguagesSuite,
		"cases":     runCasesSuite,
		"cold":      runColdStartSuite,
		"gvisor":    runGVisorSuite,
	}
	for name := range strings.SplitSeq(*suiteNames, ",") {
		runSuite, found := suiteByName[name]
		if !found {
			return fmt.Errorf("unknown suite %q", name)
		}
		if err := runSuite(context.Background(), opts); err != nil {
			return fmt.Errorf("run suite %s: %w", name, err)
		}
	}
	return nil
}

func printHeader(columns ...string) {
	fmt.Printf("\n| %s |\n|%s\n", strings.Join(columns, " | "), strings.Repeat("---|", len(columns)))
}

func printRow(cells ...string) { fmt.Printf("| %s |\n", strings.Join(cells, " | ")) }
