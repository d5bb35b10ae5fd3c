//go:build linux

package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/runner/cgroup"
)

// checkResults compares each caller's result with the expected output and with the result that a new client reads.
func (e *faultEnv) checkResults(results []job.Result) {
	newClient := e.connectClient()
	for index, result := range results {
		j := newFaultJob(index)
		expectedPrefix := fmt.Appendf(nil, "%d ", index)
		if result.Status != job.OK || !bytes.HasPrefix(result.Stdout, expectedPrefix) {
			e.t.Errorf("%s: expected status ok and stdout prefix %q, got %s", j.ID, expectedPrefix, formatJobResult(result))
		}
		if actual := result.Files["copy"]; !bytes.Equal(actual, j.Stdin) {
			e.t.Errorf("%s: expected a copy of %d stdin bytes, got %d different bytes", j.ID, len(j.Stdin), len(actual))
		}
		if stored, err := newClient.Result(e.t.Context(), j.ID); err != nil || !reflect.DeepEqual(stored, result) {
			e.t.Errorf("%s: expected a stored result with stdout %q, got %q, error %v", j.ID, result.Stdout, stored.Stdout, err)
		}
	}
}

// checkStreams verifies that JetStream holds one replicated result per job, and no job or orphaned object.
func (e *faultEnv) checkStreams() (resultCount int) {
	largeJobCount := (*faultJobCount + largeJobInterval - 1) / largeJobInterval
	waitForSuccess(e.t, func() error {
		if queuedCount := e.waitForStreamInfo("GLOVEBOX_JOBS").State.Msgs; queuedCount > 0 {
			return fmt.Errorf("expected an empty queue, got %d jobs", queuedCount)
		}
		return errors.Join(e.checkBucket("GLOVEBOX_INPUTS", 0), e.checkBucket("GLOVEBOX_OUTPUTS", largeJobCount))
	})
	info := e.waitForStreamInfo("GLOVEBOX_RESULTS", jetstream.WithSubjectFilter("glovebox.*.*"))
	testutil.AssertEqual(e.t, info.Config.Replicas, 3)
	for subject, count := range info.State.Subjects {
		if count != 1 {
			e.t.Errorf("expected 1 result on %s, got %d", subject, count)
		}
	}
	return len(info.State.Subjects)
}

// checkBucket returns an error unless bucket has expectedCount objects and no chunks of other uploads.
func (e *faultEnv) checkBucket(bucket string, expectedCount int) error {
	if names := e.listObjects(bucket); len(names) != expectedCount {
		return fmt.Errorf("expected %d objects in %s, got %d: %v", expectedCount, bucket, len(names), names)
	}
	uploads := e.waitForStreamInfo("OBJ_"+bucket, jetstream.WithSubjectFilter("$O."+bucket+".C.>")).State.Subjects
	if len(uploads) != expectedCount {
		return fmt.Errorf("expected the chunks of %d uploads in %s, got %d", expectedCount, bucket, len(uploads))
	}
	return nil
}

func (e *faultEnv) listObjects(bucket string) (names []string) {
	e.waitForStreamInfo("OBJ_" + bucket)
	objects, err := testutil.Must(e.jetStream.ObjectStore(e.t.Context(), bucket)).List(e.t.Context())
	if !errors.Is(err, jetstream.ErrNoObjectsFound) {
		testutil.RequireNoError(e.t, err)
	}
	for _, object := range objects {
		names = append(names, object.Name)
	}
	return names
}

// checkHostResources stops the workers, and verifies that no worker, killed or not, leaked a resource.
func (e *faultEnv) checkHostResources() {
	if len(e.listWorkerResources()) == 0 {
		e.t.Error("control: expected the running workers to own cgroups or containers, got none")
	}
	for _, worker := range e.workers {
		worker.terminateAndWait()
	}
	e.startWorker(0) // A starting worker removes the resources of terminated workers.
	e.workers[0].terminateAndWait()
	waitForSuccess(e.t, func() error {
		leaked := append(e.listWorkerResources(), subtractStrings(listGloveboxMounts(), e.initialMounts)...)
		if len(leaked) > 0 {
			return fmt.Errorf("expected no leaked cgroups, containers or mounts, got %q", leaked)
		}
		return nil
	})
}

// listWorkerResources returns the containers and cgroups that belong to any of startedWorkers.
func (e *faultEnv) listWorkerResources() (resources []string) {
	cgroupNames := testutil.Must(cgroup.PrepareWorkerGroup()).ListChildren()
	for _, worker := range e.startedWorkers {
		resources = append(resources, worker.listContainers()...)
		for name := range cgroupNames {
			if worker.ownsResource(name) {
				resources = append(resources, name)
			}
		}
	}
	return resources
}

// listGloveboxMounts returns the host's mounts that mention glovebox.
// It omits Docker's mounts, which Docker removes with their containers.
func listGloveboxMounts() []string {
	mounts := strings.Split(string(testutil.Must(os.ReadFile("/proc/self/mounts"))), "\n")
	return slices.DeleteFunc(mounts, func(mount string) bool {
		return !strings.Contains(mount, "glovebox") || strings.Contains(mount, "/docker/")
	})
}
