package consumer_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/queue"
	"github.com/glovebox/glovebox/worker/workertest"
)

const (
	operationsDocPath = "../../../docs/operations.md"
	composeConfigPath = "../../../deploy/compose/nats.conf"
)

// startDocumentedServer starts a server with the accounts and permissions block of docs/operations.md.
func startDocumentedServer(t *testing.T) (connectUser func(user string) *queue.Client) {
	t.Helper()
	_, configText, _ := strings.Cut(string(testutil.Must(os.ReadFile(operationsDocPath))), "```conf\n")
	configText, _, _ = strings.Cut(configText, "```")
	for _, user := range []string{"SUPPORT_CALLER", "SUPPORT_WORKER", "GRADING_CALLER", "GRADING_WORKER"} {
		t.Setenv(user+"_PASSWORD", "secret")
	}
	address := workertest.StartConfiguredServer(t, configText)
	return func(user string) *queue.Client {
		_, role, _ := strings.Cut(user, "-")
		return workertest.DialClient(t, queue.Config{URL: user + ":secret@" + address, Role: queue.Role(role)})
	}
}

func TestDocumentedPermissions_AllowAllOperations(t *testing.T) {
	connectUser := startDocumentedServer(t)
	workerClient := connectUser("support-worker")
	workerStore := openStore(t, workerClient)
	caller := connectUser("support-caller")

	workertest.SubmitJob(t, caller, workertest.NewLargeJob("queued"))
	testutil.RequireNoError(t, caller.Cancel(t.Context(), "queued"))
	workertest.SubmitJob(t, caller, workertest.NewLargeJob("expired"), queue.WithQueueTimeout(time.Millisecond))
	waitForSweep(t, workerStore)
	workertest.SubmitJob(t, caller, workertest.NewJob("running", "live"), queue.WithLiveOutput())
	for range 3 {
		requeueImmediately(t, startAttempt(t, workerStore))
	}
	runner := workertest.StartBlockingWorker(t, workerClient)
	testutil.Receive(t, runner.Started)
	testutil.RequireNoError(t, caller.Cancel(t.Context(), "running"))
	close(runner.Release)
	largeJob := workertest.NewJob("large", strings.Repeat("x", int(12*job.MiB)))
	workertest.RunJob(t, caller, largeJob, job.OK, queue.WithOutput(func(job.Stream, []byte) {}))
	testutil.AssertEqual(t, len(testutil.Must(caller.Status(t.Context())).Workers), 1)
	workertest.WaitForEmptyQueue(t, caller)
	testutil.RequireNoError(t, caller.Conn().LastError())
	testutil.RequireNoError(t, workerClient.Conn().LastError())
}

func TestDocumentedPermissions_MatchComposeConfig(t *testing.T) {
	_, permissions, _ := strings.Cut(string(testutil.Must(os.ReadFile(composeConfigPath))), "WORKER = ")
	permissions, _, found := strings.Cut(permissions, "\naccounts {")
	if !found {
		t.Fatalf("expected a WORKER block in %s, found none", composeConfigPath)
	}
	testutil.AssertContains(t, string(testutil.Must(os.ReadFile(operationsDocPath))), "WORKER = "+permissions)
}

func TestDocumentedPermissions_IsolateRolesAndAccounts(t *testing.T) {
	connectUser := startDocumentedServer(t)
	workertest.StartEchoWorker(t, connectUser("support-worker"))
	workertest.RunJob(t, connectUser("support-caller"), workertest.NewJob("ticket", "private"), job.OK)

	connectUser("grading-worker") // Only a worker may create the account's queue.
	_, err := connectUser("grading-caller").Result(t.Context(), "ticket")
	testutil.RequireErrorIs(t, err, queue.ErrNotFound)

	for user, forbiddenSubjects := range map[string][]string{
		"support-caller": {
			"glovebox.results.x", "$O.GLOVEBOX_OUTPUTS.M.x", "$JS.API.CONSUMER.MSG.NEXT.GLOVEBOX_JOBS.python",
			"$JS.API.STREAM.DELETE.GLOVEBOX_JOBS", "$JS.API.STREAM.PURGE.GLOVEBOX_RESULTS",
			"$JS.API.STREAM.MSG.GET.GLOVEBOX_GATEWAY_AUDIT", "$JS.API.DIRECT.GET.OBJ_GLOVEBOX_GATEWAY_BLOBS.x",
		},
		"support-worker": {
			"glovebox.jobs.python.x",
			"$JS.API.STREAM.DELETE.GLOVEBOX_RESULTS", "$JS.API.STREAM.MSG.DELETE.GLOVEBOX_RESULTS",
			"$JS.API.STREAM.MSG.GET.GLOVEBOX_GATEWAY_AUDIT", "$JS.API.STREAM.UPDATE.GLOVEBOX_GATEWAY_AUDIT",
		},
	} {
		conn := connectUser(user).Conn()
		for _, subject := range forbiddenSubjects {
			testutil.RequireNoError(t, conn.Publish(subject, nil))
			testutil.RequireNoError(t, conn.Flush())
			testutil.RequireErrorIs(t, conn.LastError(), nats.ErrPermissionViolation)
			testutil.AssertErrorContains(t, conn.LastError(), subject)
		}
	}
}
