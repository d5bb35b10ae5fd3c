package ratelimit_test

import (
	"testing"
	"time"

	"github.com/glovebox/glovebox/gateway/internal/ratelimit"
	"github.com/glovebox/glovebox/internal/testutil"
)

func TestRate_ParsesValidText(t *testing.T) {
	for text, expected := range map[string]ratelimit.Rate{
		"60/m":        {Count: 60, Per: time.Minute},
		"60 / Minute": {Count: 60, Per: time.Minute},
		"5/10s":       {Count: 5, Per: 10 * time.Second},
		"1/day":       {Count: 1, Per: 24 * time.Hour},
	} {
		var actual ratelimit.Rate
		testutil.RequireNoError(t, actual.UnmarshalText([]byte(text)))
		testutil.AssertEqual(t, actual, expected)
	}
}

func TestRate_RejectsInvalidText(t *testing.T) {
	for _, text := range []string{"60", "0/m", "-1/m", "1/0s", "1/48h", "x/m"} {
		var actual ratelimit.Rate
		if err := actual.UnmarshalText([]byte(text)); err == nil {
			t.Errorf("%q: expected an error, got %v", text, actual)
		}
	}
}
