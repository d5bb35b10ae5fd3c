package jobstore_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/glovebox/glovebox/internal/jobstore"
	"github.com/glovebox/glovebox/internal/natsserver/natstest"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

// resolveTestProfile ignores case and surrounding spaces, like the resolver of the built-in profiles.
func resolveTestProfile(name string) (string, error) {
	if name := strings.ToLower(strings.TrimSpace(name)); name == "python" || name == "py" {
		return "python", nil
	}
	return "", job.Invalidf("profile", "unknown profile")
}

func openStore(t *testing.T, options ...nats.Option) *jobstore.Store {
	t.Helper()
	natsServer := natstest.StartServer(t, &server.Options{JetStream: true, DontListen: true, StoreDir: t.TempDir()})
	conn := testutil.Must(nats.Connect("", append([]nats.Option{nats.InProcessServer(natsServer)}, options...)...))
	t.Cleanup(conn.Close)
	store, err := jobstore.Open(t.Context(), conn, jobstore.Settings{Ephemeral: true}, resolveTestProfile)
	testutil.RequireNoError(t, err)
	return store
}

func TestLoadJob_TakesIDAndProfileFromSubject(t *testing.T) {
	body := []byte(`{"profile":"Py","files":{"main.py":"pass"}}`)
	validated, err := openStore(t).LoadJob(t.Context(), "glovebox.jobs.python.a%2Eb", nil, body)
	testutil.RequireNoError(t, err)
	expected := job.Job{ID: "a.b", Profile: "python", Files: job.Files{"main.py": job.Bytes("pass")}}
	testutil.AssertEqual(t, validated.Job(), expected)
	testutil.AssertEqual(t, validated.Digest(), expected.Digest())
}

func TestLoadJob_ReportsSameErrorAsDecode(t *testing.T) {
	store := openStore(t)
	for name, body := range map[string]string{
		"missing profile":                 `{"files":{"main.py":""}}`,
		"malformed alias":                 `{"profile":" py","files":{"main.py":""}}`,
		"invalid path":                    `{"profile":"python","files":{"../x":""}}`,
		"invalid ID":                      `{"id":"a\nb","profile":"python","files":{"main.py":""}}`,
		"missing files and other ID":      `{"id":"other","profile":"python"}`,
		"missing files and other profile": `{"profile":"bash"}`,
	} {
		t.Run(name, func(t *testing.T) {
			_, decodeErr := job.Decode([]byte(body))
			expected, isInvalid := errors.AsType[*job.InvalidError](decodeErr)
			testutil.RequireEqual(t, isInvalid, true)
			// The packed body also has a size list that does not match its fields.
			for encoding, body := range map[string]string{"json": body, "packed": "[9]\n" + body + "\n"} {
				header := nats.Header{jobstore.HeaderEncoding: {encoding}}
				_, err := store.LoadJob(t.Context(), "glovebox.jobs.python.id", header, []byte(body))
				actual, _ := errors.AsType[*job.InvalidError](err)
				testutil.AssertEqual(t, actual, expected)
			}
		})
	}
}

func TestAttachJob_WritesDocumentedEncodings(t *testing.T) {
	store := openStore(t)
	largeStdin := strings.Repeat("x", 9000)
	for stdin, expected := range map[string]string{
		"hi": `{"profile":"python","files":{"main.py":"pass"},"stdin":"hi","cases":[{"expected":""}]}`,
		largeStdin: "[4,9000,0,0]\n" + `{"profile":"python","files":{"main.py":""},"cases":[{"expected":""}]}` +
			"\npass" + largeStdin,
	} {
		msg := jobstore.NewMessage("subject", "digest")
		testutil.RequireNoError(t, store.AttachJob(t.Context(), msg, job.Job{
			Profile: "python", Files: job.Files{"main.py": job.Bytes("pass")}, Stdin: job.Bytes(stdin),
			Cases: []job.Case{{Expected: &job.Bytes{}}},
		}))
		testutil.AssertEqual(t, string(msg.Data), expected)
	}
}

func TestAttachJob_RoundTripPreservesGradingFields(t *testing.T) {
	store := openStore(t)
	for encoding, stdinSize := range map[string]int{"": 1, jobstore.EncodingPacked: 9000} {
		expected := job.Job{
			ID: "id", Profile: "python", Files: job.Files{"main.py": {}}, BuildArgs: []string{"-O0"}, StopOnFailure: true,
			Stdin: make(job.Bytes, stdinSize), Args: []string{"a"},
			Cases:   []job.Case{{}, {Stdin: job.Bytes{}, Args: []string{}}, {Stdin: job.Bytes("x")}},
			Checker: &job.Checker{Profile: "c", Files: job.Files{"a.c": job.Bytes("\xff"), "b.h": job.Bytes("b")}},
		}
		msg := jobstore.NewMessage("glovebox.jobs.python.id", "digest")
		testutil.RequireNoError(t, store.AttachJob(t.Context(), msg, expected))
		testutil.AssertEqual(t, msg.Header.Get(jobstore.HeaderEncoding), encoding)
		actual, err := store.LoadJob(t.Context(), msg.Subject, msg.Header, msg.Data)
		testutil.RequireNoError(t, err)
		testutil.AssertEqual(t, actual.Job(), expected)
		testutil.AssertEqual(t, actual.Digest(), expected.Digest())
	}
}
