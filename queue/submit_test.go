package queue_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/trace"
	"golang.org/x/sync/errgroup"

	"github.com/glovebox/glovebox/internal/jobstore"
	"github.com/glovebox/glovebox/internal/natsserver"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/profiles"
	"github.com/glovebox/glovebox/queue"
	"github.com/glovebox/glovebox/worker"
	"github.com/glovebox/glovebox/worker/workertest"
)

func TestRun_AcceptsAnyShortTextAsID(t *testing.T) {
	client := workertest.StartQueue(t)
	workertest.StartEchoWorker(t, client)
	for _, id := range []string{
		"call-001", "HumanEval/12", "a.b", "a%2Eb", "*", ">", "a b", " ", "$JS", "é世界", `"{{x}}"`, "A", "a",
		strings.Repeat(".", job.MaxIDBytes),
	} {
		t.Run(id, func(t *testing.T) {
			j := workertest.NewLargeJob(id)
			j.Stdin = append(j.Stdin, id...)
			testutil.AssertEqual(t, workertest.RunJob(t, client, j, job.OK).ID, id)
			assertSameBytes(t, workertest.WaitForResult(t, client, id, job.OK).Stdout, j.Stdin)
		})
	}
}

func TestSubmit_DuplicateJobRunsOnce(t *testing.T) {
	client := workertest.StartQueue(t)
	for range 3 {
		workertest.SubmitJob(t, client, workertest.NewLargeJob("same"))
	}
	runCount := workertest.StartEchoWorker(t, client)
	workertest.WaitForResult(t, client, "same", job.OK)
	workertest.SubmitJob(t, client, workertest.NewLargeJob("same"))
	jobWithAlias := workertest.NewLargeJob("same")
	jobWithAlias.Profile = "Py"
	workertest.RunJob(t, client, jobWithAlias, job.OK)
	workertest.WaitForEmptyQueue(t, client)
	testutil.AssertEqual(t, runCount.Load(), 1)
	testutil.AssertEqual(t, workertest.CountChunks(t, client, "GLOVEBOX_INPUTS"), 0)
}

func TestSubmit_DuplicateIDWithDifferentContentConflicts(t *testing.T) {
	client := workertest.StartQueue(t)
	jobWithOtherProfile := workertest.NewJob("used", "first")
	jobWithOtherProfile.Profile = "bash"
	assertConflicts := func() {
		t.Helper()
		for _, j := range []job.Job{workertest.NewJob("used", "second"), jobWithOtherProfile} {
			_, err := client.Submit(t.Context(), j)
			testutil.RequireErrorIs(t, err, queue.ErrConflict)
			testutil.AssertContains(t, workertest.RunJob(t, client, j, job.InvalidArgs).Message, "different content")
		}
	}
	workertest.SubmitJob(t, client, workertest.NewJob("used", "first"))
	assertConflicts()
	workertest.StartEchoWorker(t, client)
	workertest.WaitForResult(t, client, "used", job.OK)
	assertConflicts()
	testutil.AssertEqual(t, string(workertest.WaitForResult(t, client, "used", job.OK).Stdout), "first")
}

func TestSubmit_ConcurrentSubmitsAcceptOneContent(t *testing.T) {
	client := workertest.StartQueue(t)
	workertest.StartEchoWorker(t, client)
	for round := range 50 {
		id := fmt.Sprint("race-", round)
		// Each of three contents is submitted twice.
		acceptedContents := make(chan string, 6)
		var submitters errgroup.Group
		for index := range cap(acceptedContents) {
			submitters.Go(func() error {
				content := fmt.Sprint(index % 3)
				_, err := client.Submit(t.Context(), workertest.NewJob(id, content))
				if err == nil {
					acceptedContents <- content
				} else if errors.Is(err, queue.ErrConflict) {
					return nil
				}
				return err
			})
		}
		testutil.RequireNoError(t, submitters.Wait())
		storedContent := string(workertest.WaitForResult(t, client, id, job.OK).Stdout)
		testutil.RequireEqual(t, len(acceptedContents), 2)
		testutil.RequireEqual(t, []string{<-acceptedContents, <-acceptedContents}, []string{storedContent, storedContent})
	}
}

// A second client that found no terminal record can store its job message after the first job has ended.
func TestSubmit_DuplicateIDKeepsResult(t *testing.T) {
	for name, sendRequest := range map[string]func(*testing.T, *queue.Client) error{
		"submit": func(t *testing.T, client *queue.Client) error {
			_, err := client.Submit(t.Context(), workertest.NewJob("id", "first"))
			return err
		},
		"result": func(t *testing.T, client *queue.Client) error {
			_, err := client.Result(t.Context(), "id")
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := workertest.StartServer(t, natsserver.Config{})
			client := workertest.ConnectClient(t, server, queue.Settings{})
			otherClient := workertest.ConnectClient(t, server, queue.Settings{})
			workertest.SubmitJob(t, otherClient, workertest.NewJob("id", "first"))
			client.SetJobReadHook(func() {
				w := workertest.StartFuncWorker(t, otherClient, workertest.EchoJob)
				workertest.WaitForEmptyQueue(t, otherClient)
				testutil.RequireNoError(t, w.Stop())
				workertest.PublishRaw(t, otherClient, "glovebox.jobs.python.id", `{"files": {"main.py": "second"}}`, nil)
			})
			testutil.RequireNoError(t, sendRequest(t, client))
			testutil.AssertEqual(t, string(workertest.WaitForResult(t, client, "id", job.OK).Stdout), "first")
		})
	}
}

func TestSubmit_JobAndResultPersistAcrossRestarts(t *testing.T) {
	dataDirectory := t.TempDir()
	j := workertest.NewLargeJob("persistent")
	t.Run("submit job", func(t *testing.T) {
		client := workertest.StartPersistentQueue(t, dataDirectory)
		workertest.SubmitJob(t, client, j)
		_, err := client.Result(t.Context(), j.ID)
		testutil.RequireErrorIs(t, err, queue.ErrPending)
	})
	t.Run("run job", func(t *testing.T) {
		client := workertest.StartPersistentQueue(t, dataDirectory)
		workertest.StartEchoWorker(t, client)
		workertest.WaitForResult(t, client, j.ID, job.OK)
	})
	t.Run("read result", func(t *testing.T) {
		client := workertest.StartPersistentQueue(t, dataDirectory)
		assertSameBytes(t, workertest.RunJob(t, client, j, job.OK).Stdout, j.Stdin)
		_, err := client.Wait(t.Context(), "unknown")
		testutil.RequireErrorIs(t, err, queue.ErrNotFound)
	})
}

func TestResult_ExpiresWithItsObject(t *testing.T) {
	t.Parallel()
	server := workertest.StartServer(t, natsserver.Config{DataDirectory: t.TempDir()})
	client := workertest.ConnectClient(t, server, queue.Settings{})
	workertest.StartEchoWorker(t, client)
	workertest.RunJob(t, client, workertest.NewLargeJob("expiring"), job.OK)
	workertest.WaitForEmptyQueue(t, client)
	// Shorten the TTL only after RunJob, so that the result cannot expire while it is being read.
	workertest.ConnectClient(t, server, queue.Settings{ResultTTL: 2 * time.Second})
	testutil.WaitUntil(t, "the object has expired", func() bool {
		return workertest.CountChunks(t, client, "GLOVEBOX_OUTPUTS") == 0
	})
	_, err := client.Result(t.Context(), "expiring")
	testutil.RequireErrorIs(t, err, queue.ErrNotFound)
	workertest.RunJob(t, client, workertest.NewJob("expiring", "different content"), job.OK)
}

func TestSubmit_FullQueueReturnsErrFull(t *testing.T) {
	client := workertest.ConnectClient(t, workertest.StartServer(t, natsserver.Config{}), queue.Settings{MaxQueued: 2})
	workertest.SubmitJob(t, client, workertest.NewJob("a", ""))
	workertest.SubmitJob(t, client, workertest.NewJob("b", ""))
	_, err := client.Run(t.Context(), workertest.NewLargeJob("c"))
	testutil.RequireErrorIs(t, err, queue.ErrFull)
	testutil.AssertEqual(t, workertest.CountChunks(t, client, "GLOVEBOX_INPUTS"), 0)
	workertest.SubmitJob(t, client, workertest.NewJob("a", ""))
	testutil.RequireNoError(t, client.Cancel(t.Context(), "a"))
	workertest.SubmitJob(t, client, workertest.NewJob("c", ""))
}

func TestSubmit_FullInputBucketReturnsErrFull(t *testing.T) {
	client := workertest.StartPersistentQueue(t, t.TempDir())
	config := workertest.GetStreamInfo(t, client, "OBJ_GLOVEBOX_INPUTS").Config
	config.MaxBytes = int64(job.MiB)
	testutil.Must(workertest.NewJetStream(client).UpdateStream(t.Context(), config))
	_, err := client.Submit(t.Context(), workertest.NewLargeJob(""))
	testutil.RequireErrorIs(t, err, queue.ErrFull)
}

func TestRun_ResolvesProfileNames(t *testing.T) {
	server := workertest.StartServer(t, natsserver.Config{})
	client := workertest.ConnectClient(t, server, queue.Settings{})
	runProfile := func(profile string, expected job.Status) job.Result {
		t.Helper()
		j := workertest.NewJob("", "")
		j.Profile = profile
		return workertest.RunJob(t, client, j, expected)
	}
	testutil.AssertContains(t, runProfile("pyton", job.InvalidArgs).Message, `did you mean "python"`)
	runProfile("ruby", job.InvalidArgs)

	workertest.StartWorker(t, worker.Config{
		Conn:     workertest.ConnectClient(t, server, queue.Settings{}).Conn(),
		Runner:   workertest.RunnerFunc(workertest.EchoJob),
		Profiles: []*profiles.Profile{{Name: "ruby", Aliases: []string{"rb"}}, {Name: "python"}},
	})
	for _, name := range []string{"Python", "py", "ruby", "RB"} {
		runProfile(name, job.OK)
	}
	testutil.AssertContains(t, runProfile("rubby", job.InvalidArgs).Message, "also serve ruby")
}

func TestRun_InvalidJobIsNotPublished(t *testing.T) {
	client := workertest.StartQueue(t)
	traversalJob := workertest.NewJob("", "")
	traversalJob.Files["../x"] = nil
	oversizedJob := workertest.NewJob("", "")
	oversizedJob.Stdin = make(job.Bytes, job.MaxInputBytes)
	for expected, j := range map[string]job.Job{
		"..": traversalJob, "above the limit": oversizedJob, "control characters": workertest.NewJob("a\nb", ""),
	} {
		testutil.AssertContains(t, workertest.RunJob(t, client, j, job.InvalidArgs).Message, expected)
	}
	excessiveTimeout := queue.WithQueueTimeout(48 * time.Hour)
	result := workertest.RunJob(t, client, workertest.NewJob("", ""), job.InvalidArgs, excessiveTimeout)
	testutil.AssertContains(t, result.Message, "queue timeout")
	testutil.AssertEqual(t, workertest.GetStreamInfo(t, client, "GLOVEBOX_JOBS").State.LastSeq, 0)
}

func TestRun_PropagatesTraceToRunnerAndResult(t *testing.T) {
	client := workertest.StartQueue(t)
	workertest.StartFuncWorker(t, client, func(ctx context.Context, _ job.Job, _ job.OutputFunc) (job.Result, error) {
		return workertest.EchoJob(ctx, workertest.NewJob("", trace.SpanContextFromContext(ctx).TraceID().String()), nil)
	})
	notifications := testutil.Must(client.Conn().SubscribeSync("glovebox.done.traced"))
	span := trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1, 2}, SpanID: trace.SpanID{3}})
	result, err := client.Run(trace.ContextWithSpanContext(t.Context(), span), workertest.NewJob("traced", ""))
	testutil.RequireNoError(t, err)
	testutil.AssertEqual(t, string(result.Stdout), span.TraceID().String())
	notification, err := notifications.NextMsgWithContext(t.Context())
	testutil.RequireNoError(t, err)
	testutil.AssertContains(t, notification.Header.Get("traceparent"), span.TraceID().String())
}

func TestRun_OnlyConnectionSkipsLookupOfNewIDAndReplaysUsedID(t *testing.T) {
	embedded := workertest.StartServer(t, natsserver.Config{})
	options := append(embedded.ClientOptions(), jobstore.EnableLocalShortcuts(true))
	client := workertest.DialClient(t, queue.Config{Ephemeral: true}, options...)
	lookups := testutil.Must(client.Conn().SubscribeSync("$JS.API.DIRECT.GET.GLOVEBOX_RESULTS.>"))
	countLookups := func() int {
		testutil.RequireNoError(t, client.Conn().Flush())
		lookupCount, _, err := lookups.Pending()
		testutil.RequireNoError(t, err)
		return lookupCount
	}
	// Submit makes one lookup after it stores a job, and a second one before unless the ID is known to be new.
	workertest.SubmitJob(t, client, workertest.NewJob("id", "first"))
	testutil.AssertEqual(t, countLookups(), 1)

	runCount := workertest.StartEchoWorker(t, client)
	workertest.WaitForResult(t, client, "id", job.OK)
	workertest.WaitForEmptyQueue(t, client)
	workertest.RunJob(t, client, workertest.NewJob("id", "first"), job.OK)
	workertest.RunJob(t, client, workertest.NewJob("id", "second"), job.InvalidArgs)
	testutil.AssertEqual(t, runCount.Load(), 1)
}
