package schema_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/glovebox/glovebox/gateway/internal/jsoncodec"
	"github.com/glovebox/glovebox/gateway/internal/schema"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

type object = map[string]any

// openOutput accepts any object.
var openOutput = testutil.Must(schema.NewOutput[object](
	&jsonschema.Schema{Type: "object", AdditionalProperties: &jsonschema.Schema{}}))

type pointerMarshaler struct{ Text string }

func (*pointerMarshaler) MarshalJSON() ([]byte, error) { return []byte(`"method"`), nil }

// bufferReuser passes the same slice to the encoder twice, with options of its own.
type bufferReuser struct{}

func (bufferReuser) MarshalJSONTo(encoder *jsontext.Encoder) error {
	err := encoder.WriteToken(jsontext.BeginArray)
	buffer := [][]int{nil, {0}}
	for buffer[1][0] = 0; buffer[1][0] < 2 && err == nil; buffer[1][0]++ {
		err = json.MarshalEncode(encoder, buffer, json.FormatNilSliceAsNull(false))
	}
	if err != nil {
		return err
	}
	return encoder.WriteToken(jsontext.EndArray)
}

type letter byte

func (l letter) MarshalText() ([]byte, error) { return []byte{byte(l)}, nil }

type embedded struct{ Promoted []string }

func TestEncodeOutput_MatchesPackageJSONIfOutputFits(t *testing.T) {
	long := strings.Repeat("é<\x00\u2028\xff\xfe\"", 100)
	type namedString string
	for i, value := range []any{
		long, namedString(long), &long, []byte(long), [3]byte{1}, []letter(strings.Repeat("a", 300)),
		job.Bytes(long), job.Bytes(strings.Repeat("é", 200)), job.Bytes("\xff"), job.Bytes(nil),
		job.Files{"b": job.Bytes(long), "a": nil}, job.Files(nil), []job.Files{{"a": job.Bytes("x")}},
		[]any{nil, 1, 2.5, 1e21, float32(0.1), uint64(math.MaxUint64), true, []int(nil), []int{}, object{}, object(nil)},
		map[string]string{long: long, "a": long + "a", "b": long + "b"}, map[int][]int{2: {2}, 10: {10}},
		[]pointerMarshaler{{long}}, map[string]pointerMarshaler{"a": {long}}, pointerMarshaler{long},
		[2]any{bufferReuser{}, []string{long}}, time.Unix(0, 0).UTC(), time.Second,
		jsontext.Value(`{"b": [1.0, null], "a": "` + strings.Repeat("x", 300) + `"}`),
		struct {
			embedded
			Quoted  string   `json:"quoted,string"`
			Empty   []int    `json:"empty,omitempty"`
			Omitted []int    `json:"-"`
			List    []string `json:"list,omitempty"`
		}{embedded{[]string{long}}, strings.Repeat("q", 300), []int{}, []int{1}, []string{""}},
	} {
		output := object{"value": value}
		encoded := testutil.Must(jsoncodec.Encode(output))
		expected := testutil.Must(jsoncodec.Encode(testutil.Must(jsoncodec.Decode(encoded, len(encoded)))))
		actual, truncated, err := openOutput.EncodeOutput(output, job.Size(len(expected)))
		if err != nil || truncated || !bytes.Equal(actual, expected) {
			t.Errorf("value %d: expected %.200s, got %.200s, truncated %t, error %v", i, expected, actual, truncated, err)
		}
		actual, truncated, err = openOutput.EncodeOutput(output, job.Size(len(expected)-1))
		if err == nil && (!truncated || len(actual) >= len(expected) || !jsontext.Value(actual).IsValid()) {
			t.Errorf("value %d: expected a truncation below %d bytes, got %.200s", i, len(expected), actual)
		}
	}
}

func TestEncodeOutput_AllocationIsIndependentOfOutputSize(t *testing.T) {
	const maxSize = 64 << 10
	zeros := make([]byte, 16<<20)
	text := string(zeros)
	type row struct{ Name, Text string }
	rows := slices.Repeat([]row{{"name", "text"}}, 200_000)
	for name, test := range map[string]struct {
		value     any
		maxCopies int
	}{
		"string":        {text, 4},
		"invalid UTF-8": {strings.Repeat("\x80", 16<<20), 20},
		"bytes":         {zeros, 10},
		"job.Bytes":     {job.Bytes(zeros), 8},
		"job.Files":     {job.Files{"a": zeros, "b": bytes.Repeat([]byte{0xff}, 16<<20)}, 16},
		"many strings":  {slices.Repeat([]row{{"name", text}}, 200_000), 16},
		"rows":          {rows, 150},
		"nested arrays": {slices.Repeat([][]row{rows}, 1000), 150},
	} {
		t.Run(name, func(t *testing.T) {
			testutil.AssertCopyCount(t, maxSize, test.maxCopies, func() {
				actual, truncated, err := openOutput.EncodeOutput(object{"a": test.value, "z": []int{1}}, maxSize)
				testutil.RequireNoError(t, err)
				if !truncated || len(actual) > maxSize || len(actual) < maxSize*9/10 || !bytes.HasSuffix(actual, []byte("[1]}")) {
					t.Errorf("expected nearly %d truncated bytes, with the last field, got %d", maxSize, len(actual))
				}
			})
		})
	}
}

func TestEncodeOutput_LongStringsShareLimitAndStayValid(t *testing.T) {
	data := bytes.Repeat([]byte{1, 2, 0xff}, 100_000)
	output := object{"a": data, "b": job.Bytes(data), "c": job.Bytes(strings.Repeat("好", 100_000)), "d": "short"}
	encoded, _, err := openOutput.EncodeOutput(output, 30_000)
	testutil.RequireNoError(t, err)
	var actual struct {
		A    string
		B, C job.Bytes
		D    string
	}
	testutil.RequireNoError(t, jsoncodec.Unmarshal(encoded, &actual))
	testutil.AssertEqual(t, len(actual.A) > 9900, true)
	testutil.AssertEqual(t, testutil.Must(base64.StdEncoding.DecodeString(actual.A)), data[:len(actual.B)])
	testutil.AssertEqual(t, string(actual.C), strings.Repeat("好", len(actual.A)/3))
	testutil.AssertEqual(t, actual.D, "short")
}

func TestEncodeOutput_UndeclaredFieldsTakeNoBudget(t *testing.T) {
	type row struct{ ID int }
	type declared struct{ Rows []row }
	output := testutil.Must(schema.NewOutput[declared](nil))
	secret := strings.Repeat("s", 1<<20)
	value := object{"Rows": slices.Repeat([]object{{"ID": 1, "Secret": secret}}, 3)}
	for i := range 1000 {
		value[fmt.Sprint(i)] = secret
	}
	actual, truncated, err := output.EncodeOutput(value, 100)
	testutil.RequireNoError(t, err)
	testutil.AssertEqual(t, string(actual), `{"Rows":[{"ID":1},{"ID":1},{"ID":1}]}`)
	testutil.AssertEqual(t, truncated, false)
}

func TestEncodeOutput_RejectsCycleAndOversizedObject(t *testing.T) {
	cycle := []any{nil}
	cycle[0] = cycle
	_, _, err := openOutput.EncodeOutput(object{"a": cycle}, job.MiB)
	testutil.AssertErrorContains(t, err, "does not match the output schema")

	wide := map[int]int{}
	for i := range 100_000 {
		wide[i] = i
	}
	testutil.AssertCopyCount(t, 1<<10, 100, func() { _, _, err = openOutput.EncodeOutput(object{"a": wide}, job.KiB) })
	testutil.AssertErrorContains(t, err, "cannot be truncated to 1KiB")

	// An array item that cannot fit ends its array, also inside a value that encodes itself.
	raw := testutil.Must(jsoncodec.Encode(object{"list": []any{1, wide, 2}, "next": 3}))
	actual, _, err := openOutput.EncodeOutput(jsontext.Value(raw), job.KiB)
	testutil.RequireNoError(t, err)
	testutil.AssertEqual(t, string(actual), `{"list":[1],"next":3}`)
}

func BenchmarkEncodeOutput(b *testing.B) {
	type result struct {
		ExitCode       int
		Stdout, Stderr string
		Usage          job.Usage
	}
	output := testutil.Must(schema.NewOutput[result](nil))
	for name, stdout := range map[string]string{"tiny": "1\n", "16MiB of NUL": string(make([]byte, 16<<20))} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, _, err := output.EncodeOutput(result{Stdout: stdout, Usage: job.Usage{WallMS: 1.25}}, job.MiB)
				testutil.RequireNoError(b, err)
			}
		})
	}
}
