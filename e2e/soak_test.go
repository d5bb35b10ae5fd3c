//go:build linux && soak

package e2e

import (
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/runner/cgroup"
)

var soakJobCount = flag.Int("jobs", 100_000, "number of jobs that the soak test runs on each engine")

const (
	soakCallerCount = 4
	soakRoundCount  = 10
)

type soakCase struct {
	job                  job.Job
	expectedStatus       job.Status
	expectedStdoutPrefix string
}

// newSoakCase returns the case with that index. Every tenth case exceeds a limit.
func newSoakCase(index int) soakCase {
	switch index % 10 {
	case 0:
		return newLimitSoakCase(index)
	case 1, 2:
		stdin := fmt.Sprintln(index)
		j := job.Job{Profile: "bash", Files: job.Files{"main.sh": job.Bytes("cat")}, Stdin: job.Bytes(stdin)}
		return soakCase{job: j, expectedStatus: job.OK, expectedStdoutPrefix: stdin}
	case 3:
		return newPythonSoakCase(index, "raise ValueError", job.Failed)
	case 4:
		return newPythonSoakCase(index, "open('out', 'wb').write(bytes(100_000))", job.OK)
	case 5:
		return newPythonSoakCase(index, "import os; os.system('true')", job.OK)
	case 6:
		c := newPythonSoakCase(index, "import numpy; assert numpy.arange(10).sum() == 45", job.OK)
		c.job.Profile = "python-data"
		return c
	default:
		return newPythonSoakCase(index, "", job.OK)
	}
}

// newPythonSoakCase returns a case that prints index and then runs source.
func newPythonSoakCase(index int, source string, expectedStatus job.Status) soakCase {
	return soakCase{
		job:                  newPythonJob(fmt.Sprintf("print(%d)\n%s", index, source)),
		expectedStatus:       expectedStatus,
		expectedStdoutPrefix: fmt.Sprintln(index),
	}
}

func newLimitSoakCase(index int) soakCase {
	timeLimit := job.Duration(50 * time.Millisecond)
	variants := []struct {
		source         string
		limits         job.Limits
		expectedStatus job.Status
	}{
		{"import time; time.sleep(30)", job.Limits{Timeout: timeLimit}, job.Timeout},
		{"sum(range(1 << 30))", job.Limits{CPUTime: timeLimit}, job.Timeout},
		{"b'x' * (48 << 20)", job.Limits{Memory: 32 * job.MiB}, job.MemoryLimit},
		{"print('x' * 5000)", job.Limits{Output: 4 * job.KiB}, job.OutputLimit},
		{"import os\nfor _ in range(8): os.fork() or os._exit(0)", job.Limits{Pids: 4}, job.Failed},
		{"open('/tmp/large', 'wb').write(bytes(2 << 20))", job.Limits{Disk: job.MiB}, job.Failed},
	}
	variant := variants[index/10%len(variants)]
	c := newPythonSoakCase(index, variant.source, variant.expectedStatus)
	c.job.Limits = variant.limits
	if c.expectedStatus == job.Timeout {
		c.expectedStdoutPrefix = "" // Under load, the job can time out before it prints its index.
	}
	return c
}

// resourceGauge measures a worker resource that must not grow with the number of jobs.
type resourceGauge struct {
	name string
	// tolerance is the growth allowed for the container pool, whose size varies with load.
	tolerance float64
	readValue func() float64
}

func newWorkerGauges(worker *workerProcess, metricsAddress string) []resourceGauge {
	return []resourceGauge{
		{"MiB", 24, func() float64 { return fetchMetric(metricsAddress, "process_resident_memory_bytes") / (1 << 20) }},
		{"Descriptors", 40, func() float64 { return fetchMetric(metricsAddress, "process_open_fds") }},
		{"Goroutines", 60, func() float64 { return fetchMetric(metricsAddress, "go_goroutines") }},
		{"Processes", 30, func() float64 { return float64(len(listDescendants(worker.Pid))) }},
		{"Mounts", 30, func() float64 { return float64(len(testutil.Must(procfs.GetProcMounts(worker.Pid)))) }},
		{"Cgroups", 15, func() float64 { return float64(len(worker.listContainers()) + countCgroups(worker)) }},
	}
}

// fetchMetric returns the value of a Prometheus metric that has no labels.
func fetchMetric(address, name string) float64 {
	response, err := http.Get("http://" + address + "/metrics")
	testutil.MustSucceed(err)
	defer response.Body.Close()
	for line := range strings.Lines(string(testutil.Must(io.ReadAll(response.Body)))) {
		if value, found := strings.CutPrefix(line, name+" "); found {
			return testutil.Must(strconv.ParseFloat(strings.TrimSpace(value), 64))
		}
	}
	panic(fmt.Sprintf("%s does not export the metric %s", address, name))
}

// countCgroups returns the number of container cgroups that worker owns.
func countCgroups(worker *workerProcess) (count int) {
	workerGroup := testutil.Must(cgroup.FindByPID(worker.Pid))
	// On cgroup v2 the worker is in a leaf cgroup, and the containers' parent is its sibling.
	for _, group := range []cgroup.Group{workerGroup, workerGroup.JoinPath("..")} {
		for name := range group.ListChildren() {
			if worker.ownsResource(name) {
				count += len(group.JoinPath(name).ListChildren())
			}
		}
	}
	return count
}

func TestSoak_WorkerResourcesDoNotGrow(t *testing.T) {
	requireImages(t, "bash", "python-data")
	runWithEachEngineName(t, func(t *testing.T, engineName string) {
		listener := testutil.Must(net.Listen("tcp", "127.0.0.1:0"))
		metricsAddress := listener.Addr().String()
		testutil.RequireNoError(t, listener.Close())
		d := startDeployment(t, engineName, "--profiles", "python,python-data,bash", "--metrics", metricsAddress)
		gauges := newWorkerGauges(d.worker, metricsAddress)
		samples := map[string][]float64{}
		startTime := time.Now()
		for round := range soakRoundCount {
			startIndex := *soakJobCount * round / soakRoundCount
			endIndex := *soakJobCount * (round + 1) / soakRoundCount
			runSoakCases(t, d, startIndex, endIndex)
			summary := fmt.Sprintf("%7d jobs in %4.0f s:", endIndex, time.Since(startTime).Seconds())
			for _, gauge := range gauges {
				value := gauge.readValue()
				samples[gauge.name] = append(samples[gauge.name], value)
				summary += fmt.Sprintf("  %s %.0f", gauge.name, value)
			}
			t.Log(summary)
		}
		for _, gauge := range gauges {
			initial := slices.Max(samples[gauge.name][:3])
			final := slices.Min(samples[gauge.name][soakRoundCount-2:])
			if final > initial+gauge.tolerance {
				t.Errorf("%s: expected at most %.0f + %.0f, got %.0f", gauge.name, initial, gauge.tolerance, final)
			}
		}
	})
}

// runSoakCases runs the cases in [startIndex, endIndex) from concurrent callers.
func runSoakCases(t *testing.T, d *deployment, startIndex, endIndex int) {
	var callers errgroup.Group
	callers.SetLimit(soakCallerCount)
	for index := startIndex; index < endIndex; index++ {
		callers.Go(func() error {
			c := newSoakCase(index)
			result, err := d.client.Run(t.Context(), c.job)
			if err != nil {
				return fmt.Errorf("run job %d: %w", index, err)
			}
			if result.Status != c.expectedStatus || !strings.HasPrefix(string(result.Stdout), c.expectedStdoutPrefix) {
				t.Errorf("job %d: expected status %s and stdout prefix %q, got %s",
					index, c.expectedStatus, c.expectedStdoutPrefix, formatJobResult(result))
			}
			return nil
		})
	}
	testutil.RequireNoError(t, callers.Wait())
}

// This test asserts only statuses. It logs latency without a threshold.
func TestSoak_JobsSucceedUnderContention(t *testing.T) {
	// contendingJob reaches its pids limit with busy processes, and then exceeds its memory limit.
	contendingJob := newPythonJob(removeGoIndent(`
		import os, time
		deadline = time.monotonic() + 2
		try:
		    for _ in range(300):
		        if os.fork() == 0:
		            while time.monotonic() < deadline:
		                pass
		            os._exit(0)
		except BlockingIOError:
		    pass
		b"x" * (600 << 20)`))
	runWithEachEngineName(t, func(t *testing.T, engineName string) {
		d := startDeployment(t, engineName, "--profiles", "python")
		measureLatency(t, d, "without contention")

		var stopRequested atomic.Bool
		var contender sync.WaitGroup
		defer contender.Wait()
		defer stopRequested.Store(true)
		contender.Go(func() {
			for !stopRequested.Load() {
				if result, err := d.client.Run(t.Context(), contendingJob); err != nil || result.Status != job.MemoryLimit {
					t.Errorf("contending job: expected status %s, got %s, error %v", job.MemoryLimit, result.Status, err)
					return
				}
			}
		})
		measureLatency(t, d, "under contention")
	})
}

func measureLatency(t *testing.T, d *deployment, label string) {
	latencies := make([]time.Duration, max(100, *soakJobCount/100))
	for i := range latencies {
		startTime := time.Now()
		requireStatus(t, d.runJob(t, newPythonJob("print(1)")), job.OK)
		latencies[i] = time.Since(startTime).Round(100 * time.Microsecond)
	}
	slices.Sort(latencies)
	count := len(latencies)
	t.Logf("%s: median %v, p99 %v over %d jobs", label, latencies[count/2], latencies[count*99/100], count)
}
