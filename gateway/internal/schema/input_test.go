package schema_test

import (
	"strings"
	"testing"

	"github.com/glovebox/glovebox/gateway/internal/jsoncodec"
	"github.com/glovebox/glovebox/gateway/internal/schema"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

type fileArguments struct {
	Files job.Files `json:"files,omitempty"`
	Args  []string  `json:"args,omitempty"`
}

var fileInput = testutil.Must(schema.NewInput[fileArguments](nil, nil))

func TestCanonicalizeArguments_CopiesLargeFileOnce(t *testing.T) {
	content := strings.Repeat("/+AA", 1<<20)
	arguments := []byte(`{ "files": {"b": {"base64": "` + content + `"}, "a": ""} }`)
	var canonical []byte
	testutil.AssertCopyCount(t, len(arguments), 1, func() {
		canonical = testutil.Must(fileInput.CanonicalizeArguments(arguments))
	})
	testutil.AssertEqual(t, string(canonical) == `{"files":{"a":"","b":{"base64":"`+content+`"}}}`, true)
	testutil.AssertCopyCount(t, len(content)*3/4, 2, func() {
		testutil.RequireNoError(t, jsoncodec.Unmarshal(canonical, &fileArguments{}))
	})
}

func TestCanonicalizeArguments_ErrorDoesNotCopyLargeValue(t *testing.T) {
	large := `"` + strings.Repeat("x", 4<<20) + `"`
	for arguments, expected := range map[string]string{
		`{"args": ` + large + `}`:              `args: type: the value has type "string"`,
		`{"args": ["", {"a": ` + large + `}]}`: `args: 1: type: the value has type "object"`,
		`{"files": {"a": [` + large + `]}}`:    `files: a: type: the value has type "array"`,
		`{"files": {"a": {` + large + `: 1}}}`: `files: a: unknown fields ["xxx`,
	} {
		data := []byte(arguments)
		testutil.AssertCopyCount(t, len(data), 1, func() {
			_, err := fileInput.CanonicalizeArguments(data)
			testutil.AssertErrorContains(t, err, expected)
		})
	}
}

func TestCanonicalizeArguments_LimitsValueCount(t *testing.T) {
	formatArguments := func(count int) string { return `{"args":[` + strings.Repeat(`"",`, count-1) + `""]}` }
	_, err := fileInput.CanonicalizeArguments([]byte(formatArguments(1_000_000)))
	testutil.AssertErrorContains(t, err, "more than 1000000 values")
	expected := formatArguments(30_000)
	testutil.AssertEqual(t, string(testutil.Must(fileInput.CanonicalizeArguments([]byte(expected)))), expected)
}
