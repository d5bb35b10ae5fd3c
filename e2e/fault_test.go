//go:build linux

package e2e

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"strconv"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

// newFaultJob returns a job that prints random bytes, so the results of two executions differ.
func newFaultJob(index int) job.Job {
	j := newPythonJob(`
import os, sys, time
time.sleep(float(sys.argv[2]))
print(sys.argv[1], os.urandom(16).hex())
open("copy", "wb").write(sys.stdin.buffer.read())`)
	j.ID = fmt.Sprint("job/", index)
	sleepSeconds := "0"
	if index%10 == 3 {
		sleepSeconds = "0.3"
	}
	j.Args = []string{strconv.Itoa(index), sleepSeconds}
	if index%largeJobInterval == 0 {
		j.Stdin = bytes.Repeat(fmt.Appendf(nil, "%08d", index), 100_000)
	}
	return j
}

func TestFaultInjection_NoJobIsLost(t *testing.T) {
	env := newFaultEnv(t)
	checkNotifications := env.watchResultNotifications()
	results := make([]job.Result, *faultJobCount)
	runJob := func(ctx context.Context, index int) (err error) {
		results[index], err = env.deployment.client.Run(ctx, newFaultJob(index))
		return err
	}
	env.runWithFaults(runJob, env.killWorker, env.pauseWorker, env.killLeader, env.restartCluster)

	env.checkResults(results)
	checkNotifications()
	testutil.AssertEqual(t, env.checkStreams(), len(results))
	env.checkHostResources()
}

// watchResultNotifications subscribes to result notifications. checkNotifications
// fails the test if two different results were published for one job.
func (e *faultEnv) watchResultNotifications() (checkNotifications func()) {
	var mutex sync.Mutex
	var conflictingSubjects []string
	digestsBySubject := map[string][sha256.Size]byte{}
	testutil.Must(e.connectClient().Conn().Subscribe("glovebox.done.*", func(message *nats.Msg) {
		mutex.Lock()
		defer mutex.Unlock()
		digest := sha256.Sum256(append(message.Data, message.Header.Get("Glovebox-Object")...))
		if previous, found := digestsBySubject[message.Subject]; found && previous != digest {
			conflictingSubjects = append(conflictingSubjects, message.Subject)
		}
		digestsBySubject[message.Subject] = digest
	}))
	return func() {
		mutex.Lock()
		defer mutex.Unlock()
		if len(digestsBySubject) == 0 {
			e.t.Error("expected result notifications on glovebox.done.*, got none")
		}
		if len(conflictingSubjects) > 0 {
			e.t.Errorf("expected one result per job, got conflicting notifications on %v", conflictingSubjects)
		}
	}
}
