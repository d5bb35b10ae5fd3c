package runner

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

// writeMemoryCounters puts the container's memory usage at limit. It replaces each file atomically.
func (c *fakeContainer) writeMemoryCounters(limit, fileCache job.Size, majorFaults int) {
	for name, content := range map[string]string{
		"memory.current":        fmt.Sprint(int64(limit)),
		"memory.usage_in_bytes": fmt.Sprint(int64(limit)),
		"memory.stat":           fmt.Sprintf("pgmajfault %d\ninactive_file %d\nactive_file 0\n", majorFaults, fileCache),
	} {
		path := filepath.Join(c.cgroupDir, name)
		testutil.MustSucceed(os.WriteFile(path+".new", []byte(content), 0o600))
		testutil.MustSucceed(os.Rename(path+".new", path))
	}
}

func TestWatchdog_ThrashingIsMemoryLimit(t *testing.T) {
	const limit = 64 * job.MiB
	for name, test := range map[string]struct {
		fileCache      job.Size
		faultsPerWrite int
		expected       job.Status
	}{
		"faults with no room for code": {128 * job.KiB, 1, job.MemoryLimit},
		"faults with room for code":    {8 * job.MiB, 1, job.Timeout},
		"no faults":                    {128 * job.KiB, 0, job.Timeout},
	} {
		t.Run(name, func(t *testing.T) {
			engine := &fakeEngine{runStep: func(s *fakeStep) {
				stopped := make(chan struct{})
				go func() {
					defer close(stopped)
					s.waitForStop()
				}()
				for majorFaults := 1; ; majorFaults += test.faultsPerWrite {
					s.container.writeMemoryCounters(limit, test.fileCache, majorFaults)
					select {
					case <-stopped:
						return
					case <-time.After(maxCheckInterval / 20):
					}
				}
			}}
			timeout := time.Minute
			if test.expected == job.Timeout {
				timeout = maxCheckInterval // The worker enforces it after maxExitReportDelay.
			}
			result := engine.runJob(t, job.Job{Limits: job.Limits{Memory: limit, Timeout: job.Duration(timeout)}})
			testutil.AssertEqual(t, result.Status, test.expected)
		})
	}
}
