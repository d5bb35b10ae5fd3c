//go:build linux

package release

import (
	"bytes"
	"compress/gzip"
	jsonv1 "encoding/json" //nolint:depguard // jetstream's configuration types rely on v1's encoding of durations.
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/internal/natsserver"
	"github.com/glovebox/glovebox/internal/testutil"
)

// The API keys of testdata/v1.
const (
	userKey        = "gbx_ebb88a4d161827f89688DHFNQFZB_TR22E3TZQLXLEKBRKJUIN3DDP6"
	approverKey    = "gbx_3e1b53fa95edf55354b0AFKMSE7C_4PWNKN77FVSGSM4D5KFFEA5R3R"
	revokedRoleKey = "gbx_ea8e78a1030ba9940756B6EMDHH7_NZNM66Z44WCM35JR2DUUGDBUZR"
	revokedKey     = "gbx_46a7106da678f3058c00YWSZHRIQ_XFKDEOB4NJMLJY2FIEBEJO4WES"
)

type object = map[string]any

type storedStream struct {
	Config    jetstream.StreamConfig
	Consumers []jetstream.ConsumerConfig
	Messages  []struct {
		Subject string
		Header  nats.Header
		Data    []byte
	}
}

// storedReplies holds the released binary's replies. The maps are keyed by ID.
type storedReplies struct {
	Calls, Approvals, Results object
	Audit, Keys               []any
}

func readGzipJSON[T any](t *testing.T, path string) (value T) {
	t.Helper()
	reader := testutil.Must(gzip.NewReader(bytes.NewReader(testutil.Must(os.ReadFile(path)))))
	testutil.RequireNoError(t, jsonv1.Unmarshal(testutil.Must(io.ReadAll(reader)), &value))
	return value
}

// restoreDataDirectory returns a new data directory that holds the streams in path.
func restoreDataDirectory(t *testing.T, path string) string {
	t.Helper()
	dataDirectory := t.TempDir()
	server := testutil.Must(natsserver.Start(natsserver.Config{DataDirectory: filepath.Join(dataDirectory, "nats")}))
	defer server.Close()
	conn := testutil.Must(nats.Connect("", server.ClientOptions()...))
	defer conn.Close()
	js := testutil.Must(jetstream.New(conn))
	for _, stored := range readGzipJSON[[]storedStream](t, path) {
		stream := testutil.Must(js.CreateStream(t.Context(), stored.Config))
		for _, consumer := range stored.Consumers {
			testutil.Must(stream.CreateConsumer(t.Context(), consumer))
		}
		for _, message := range stored.Messages {
			// These headers are preconditions on the original sequence numbers.
			maps.DeleteFunc(message.Header, func(name string, _ []string) bool {
				return strings.HasPrefix(name, "Nats-Expected-")
			})
			msg := &nats.Msg{Subject: message.Subject, Header: message.Header, Data: message.Data}
			testutil.Must(js.PublishMsg(t.Context(), msg))
		}
	}
	return dataDirectory
}

func TestStoredData_Version1OpensWhole(t *testing.T) {
	expected := readGzipJSON[storedReplies](t, "testdata/v1/replies.json.gz")
	dataDirectory := restoreDataDirectory(t, "testdata/v1/streams.json.gz")
	server := startServe(t, dataDirectory, "python", "--config", "testdata/v1/gateway.yaml")
	callRunCode := func(t *testing.T, key, requestID, arguments string) []byte {
		t.Helper()
		return sendRequest(t, key, server.httpURL+"/v1/tools/run_code?request_id="+requestID, arguments)
	}
	getResult := func(t *testing.T, id string) []byte {
		t.Helper()
		return runGlovebox(t, "result", "--nats", server.natsURL, "--json", id)
	}

	// This subtest is first because the others add audit records.
	t.Run("audit records", func(t *testing.T) {
		actual := runGlovebox(t, "audit", "--data", dataDirectory, "--last", "0", "--json")
		assertJSONIncludes(t, convertJSONLinesToArray(actual), expected.Audit)
	})

	t.Run("keys and revocations", func(t *testing.T) {
		actual := runGlovebox(t, "keys", "list", "--data", dataDirectory, "--json")
		assertJSONIncludes(t, convertJSONLinesToArray(actual), expected.Keys)
		const arguments = `{"language": "python", "code": "pass"}`
		assertJSONIncludes(t, callRunCode(t, revokedRoleKey, "new-call", arguments), object{"status": "forbidden"})
		assertJSONIncludes(t, callRunCode(t, revokedKey, "new-call", arguments), object{"status": "unauthenticated"})
	})

	t.Run("results", func(t *testing.T) {
		testutil.RequireEqual(t, len(expected.Results), 4)
		for id, result := range expected.Results {
			assertJSONIncludes(t, getResult(t, id), result)
		}
	})

	t.Run("a resubmitted job matches its stored digest", func(t *testing.T) {
		jobFile := testutil.WriteTempFile(t, "jobs.jsonl", `{"id": "packed-result", "profile": "python", `+
			`"files": {"main.py": "print('x' * 20000)"}, "limits": {"timeout": "20s"}}`)
		actual := runGlovebox(t, "batch", "--nats", server.natsURL, jobFile)
		assertJSONIncludes(t, actual, expected.Results["packed-result"])
	})

	t.Run("queued jobs run", func(t *testing.T) {
		for id, stdout := range map[string]string{"queued-job": "5\n", "packed-job": "20000\n", "large-job": "1000000\n"} {
			assertJSONIncludes(t, getResult(t, id), object{"status": "ok", "stdout": stdout})
		}
	})

	t.Run("calls and their files", func(t *testing.T) {
		testutil.RequireEqual(t, len(expected.Calls), 3)
		for id, reply := range expected.Calls {
			assertJSONIncludes(t, sendRequest(t, userKey, server.httpURL+"/v1/calls/"+id, ""), reply)
		}
		allBytes := make([]byte, 256)
		for i := range allBytes {
			allBytes[i] = byte(i)
		}
		for path, content := range map[string]string{
			"failed-call/files/a.txt":         "hi",
			"call-with-files/files/out.bin":   "\xff\x00\r\n",
			"call-with-files/files/large.bin": strings.Repeat(string(allBytes), 4096),
		} {
			testutil.AssertEqual(t, string(sendRequest(t, userKey, server.httpURL+"/v1/calls/"+path, "")), content)
		}
	})

	t.Run("a repeated call matches its stored digest", func(t *testing.T) {
		actual := callRunCode(t, userKey, "small-call", `{"language": "python", `+
			`"code": "print(\"<Größe> & \\u2028\", input())", "stdin": "a<b>&\u2028é", "timeout_seconds": 5.50}`)
		assertJSONIncludes(t, actual, expected.Calls["small-call"])
		assertJSONIncludes(t, actual, object{"replayed": true})
	})

	t.Run("open approvals can be used", func(t *testing.T) {
		testutil.RequireEqual(t, len(expected.Approvals), 2)
		for id, approval := range expected.Approvals {
			approvalURL := server.httpURL + "/v1/approvals/" + id
			assertJSONIncludes(t, sendRequest(t, approverKey, approvalURL, ""), approval)
			assertJSONIncludes(t, sendRequest(t, approverKey, approvalURL+"/approve", "{}"), object{"state": "approved"})
		}
		actual := callRunCode(t, userKey, "open-approval", `{"language": "python", "code": "print(6 * 7, \"<é>\")"}`)
		assertJSONIncludes(t, actual, object{"status": "ok", "output": object{"stdout": "42 <é>\n"}})
		actual = callRunCode(t, userKey, "large-approval",
			fmt.Sprintf(`{"language": "python", "code": "print(len(input()))", "stdin": %q}`, strings.Repeat("x", 400_000)))
		assertJSONIncludes(t, actual, object{"status": "ok", "output": object{"stdout": "400000\n"}})
	})
}
