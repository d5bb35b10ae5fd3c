package compare

import (
	"strings"
	"testing"

	"github.com/glovebox/glovebox/internal/testutil"
)

func TestOutput_IgnoresOnlyTrailingWhitespace(t *testing.T) {
	for _, test := range []struct{ output, expectedOutput, expected string }{
		{"1\n2\n", "1\n2", ""}, {"1 \n2\n\n", "1\r\n2\r\n", ""}, {"", "\n", ""},
		{"1\n", "\ufeff1\r\n", ""}, {"\ufeff1", "\ufeff1", ""}, {"\ufeff1", "1", "at line 1"},
		{"1\n2\n", "1\n3\n", "at line 2"}, {"1\n", "1\n2\n", "at line 2"},
		{" 1", "1", "at line 1"}, {"1\n\n2", "1\n2", "at line 2"},
	} {
		if actual := Output([]byte(test.output), []byte(test.expectedOutput), nil); actual != test.expected {
			t.Errorf("%q and %q: expected %q, got %q", test.output, test.expectedOutput, test.expected, actual)
		}
	}
}

func TestOutput_ComparesNumbersWithinTolerance(t *testing.T) {
	for _, test := range []struct {
		output, expectedOutput string
		tolerance              float64
		expectedMatch          bool
	}{
		{"a  0.3333333\r\n\n-0", "a\n0.333333333333 0", 1e-6, true},
		{"1000000.5", "1e6", 1e-6, true},
		{"1000002", "1e6", 1e-6, false},
		{"0.0000005", "0", 1e-6, true},
		{"0.4", "0.3", 0.1, true}, // In float64, the difference is above 0.1.
		{"0.40000000000000001", "0.3", 0.1, false},
		{"+.5 5. 1E2 010", "0.5 5 100 10", 0, true},
		{"9007199254740993", "9007199254740992", 0, false},
		{"1.0000001e400", "1e400", 1e-6, true},
		{"2e400", "1e400", 1e-6, false},
		{"1", "1e999999999", 1e-6, false},
		{"nan", "1", 1e9, false},
		{"1", "NaN", 1e9, false},
		{"inf", "1e308", 1e9, false},
		{"5", "inf", 1e9, false},
		{"nan inf", "nan inf", 0, true},
		{"0x10", "16", 1, false},
		{"1_0", "10", 1, false},
		{"1/2", "0.5", 1, false},
		{"-", "0", 1, false},
		{"e1", "0", 1, false},
		{"Yes", "yes", 1, false},
		{"1 2", "1", 1, false},
		{"", "0", 1, false},
		{strings.Repeat("9", 1<<20), "1", 1, false},
	} {
		difference := Output([]byte(test.output), []byte(test.expectedOutput), &test.tolerance)
		if (difference == "") != test.expectedMatch {
			t.Errorf("%.40q and %q with tolerance %g: expected match=%t, got difference %q",
				test.output, test.expectedOutput, test.tolerance, test.expectedMatch, difference)
		}
	}
}

func TestOutput_NamesFirstDifferentToken(t *testing.T) {
	testutil.AssertEqual(t, Output([]byte("1 \x1b"), []byte("1 2"), new(0.1)), `at token 2: expected "2", got "\x1b"`)
}
