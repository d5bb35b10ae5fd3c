package jsoncodec_test

import (
	jsonv1 "encoding/json" //nolint:depguard // It is the reference implementation in these tests.
	"strings"
	"testing"
	"time"

	"github.com/glovebox/glovebox/gateway/internal/jsoncodec"
	"github.com/glovebox/glovebox/internal/testutil"
)

// The checks and the tool must decode the same value from any encoding of the arguments.
func FuzzDecodeJSON(f *testing.F) {
	for _, seed := range []string{
		`{"a":[1,1.5,1e2,true,null,{}],"a":{"b":"\u00e9\ud800"}}`,
		`18446744073709551615`, `[1,]`, `{"a"}`, `[}`, `[1`, `1 2`, `1e999`, ``,
		`{"\u2028":"<\u2029\u0000\b\f\n\r\t\"\\\/\u007f😀\ud83d","\ue000":[-0,-0.0,1e21,1e-7,1e20],"😀":""}`,
		`["` + strings.Repeat("long ", 100) + `", "` + strings.Repeat("long\xff", 100) + `"]`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var expected, actual any
		expectedErr := jsonv1.Unmarshal(data, &expected)
		value, actualErr := jsoncodec.Decode(data, len(data))
		if (actualErr == nil) != (expectedErr == nil) {
			t.Fatalf("expected error %v, as from encoding/json, got %v", expectedErr, actualErr)
		}
		if actualErr != nil {
			return
		}
		canonical, err := jsoncodec.Encode(value)
		testutil.RequireNoError(t, err)
		testutil.RequireEqual(t, string(jsoncodec.EncodeTree(value)), string(canonical))
		testutil.RequireEqual(t, jsoncodec.CountEncodedBytes(value), len(canonical))
		testutil.RequireNoError(t, jsoncodec.Unmarshal(canonical, &actual))
		testutil.RequireEqual(t, actual, expected)
	})
}

func TestUnmarshal_MatchesEncodingJSON(t *testing.T) {
	type input struct {
		Price   jsonv1.Number
		Raw     jsonv1.RawMessage
		Timeout time.Duration
		Count   int `json:"count,string"`
		Data    []byte
		Nested  struct{ Values []int8 }
	}
	arguments := []byte(`{"price":12.50,"Raw":{"a":1},"Timeout":5,"count":"7","Data":"AQI=","Nested":{"Values":[1]}}`)
	var actual, expected input
	testutil.RequireNoError(t, jsoncodec.Unmarshal(arguments, &actual))
	testutil.RequireNoError(t, jsonv1.Unmarshal(arguments, &expected))
	testutil.AssertEqual(t, actual, expected)

	const expectedPrefix = "Nested.Values.0: "
	err := jsoncodec.Unmarshal([]byte(`{"Nested":{"Values":[300]}}`), &actual)
	if err == nil || !strings.HasPrefix(err.Error(), expectedPrefix) {
		t.Errorf("expected an error with prefix %q, got %v", expectedPrefix, err)
	}
}
