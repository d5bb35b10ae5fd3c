package job_test

import (
	jsonv1 "encoding/json" //nolint:depguard // Callers may use either version, so both are tested.
	"encoding/json/v2"
	"testing"
	"time"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

// jsonCodec is one version of encoding/json with its default options.
type jsonCodec struct {
	marshal   func(value any) ([]byte, error)
	unmarshal func(data []byte, target any) error
}

func runWithEachCodec(t *testing.T, test func(t *testing.T, codec jsonCodec)) {
	t.Run("v1", func(t *testing.T) { test(t, jsonCodec{jsonv1.Marshal, jsonv1.Unmarshal}) })
	t.Run("v2", func(t *testing.T) {
		test(t, jsonCodec{
			marshal:   func(value any) ([]byte, error) { return json.Marshal(value) },
			unmarshal: func(data []byte, target any) error { return json.Unmarshal(data, target) },
		})
	})
}

// encoding/json v1 accepts duplicate names and invalid UTF-8 unless the type rejects them.
func TestUnmarshalFiles_RejectsLossyInput(t *testing.T) {
	runWithEachCodec(t, func(t *testing.T, codec jsonCodec) {
		for _, files := range []string{
			`{"a": "1", "a": "2"}`, `{"a": "\ud800"}`, "{\"a\": \"\xff\"}", "{\"\xff\": \"\"}",
			`{"a": {"base64": "MQ==", "base64": "Mg=="}}`,
		} {
			var j job.Job
			if codec.unmarshal([]byte(setFiles(files)), &j) == nil {
				t.Errorf("%q: expected an error, got %q", files, j.Files)
			}
		}
	})
}

func TestUnmarshalBytes_RejectsNumberArray(t *testing.T) {
	runWithEachCodec(t, func(t *testing.T, codec jsonCodec) {
		var actual job.Bytes
		if codec.unmarshal([]byte(`{"base64": [1]}`), &actual) == nil {
			t.Errorf("expected an error, got %q", actual)
		}
	})
}

func TestMarshalFiles_RejectsInvalidUTF8Path(t *testing.T) {
	runWithEachCodec(t, func(t *testing.T, codec jsonCodec) {
		if actual, err := codec.marshal(job.Files{"\xff": nil}); err == nil {
			t.Errorf("expected an error, got %s", actual)
		}
	})
}

func TestMarshalResult_WritesRequiredFields(t *testing.T) {
	const expected = `{"id":"a","status":"ok","exit_code":0,"stdout":{"base64":"/w=="},"stderr":"",` +
		`"usage":{"wall_ms":0,"cpu_ms":0,"memory_bytes":0},"files":{}}`
	runWithEachCodec(t, func(t *testing.T, codec jsonCodec) {
		actual, err := codec.marshal(job.Result{ID: "a", Status: job.OK, Stdout: job.Bytes("\xff")})
		testutil.RequireNoError(t, err)
		testutil.AssertEqual(t, string(actual), expected)
	})
}

func TestMarshalJob_OmitsZeroFieldsAndRoundTrips(t *testing.T) {
	const expected = `{"profile":"c","files":{"a":{"base64":"/w=="},"b":""},` +
		`"limits":{"timeout":"1.5s","memory":"1GiB"},"cases":[{},{"expected":""}]}`
	original := job.Job{
		Profile: "c",
		Files:   job.Files{"b": {}, "a": {0xff}},
		Limits:  job.Limits{Timeout: job.Duration(1500 * time.Millisecond), Memory: job.GiB},
		Cases:   []job.Case{{}, {Expected: &job.Bytes{}}},
	}
	runWithEachCodec(t, func(t *testing.T, codec jsonCodec) {
		encoded, err := codec.marshal(original)
		testutil.RequireNoError(t, err)
		testutil.AssertEqual(t, string(encoded), expected)
		var decoded job.Job
		testutil.RequireNoError(t, codec.unmarshal(encoded, &decoded))
		testutil.AssertEqual(t, decoded, original)
	})
}
