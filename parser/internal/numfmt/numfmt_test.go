package numfmt

import (
	"testing"

	"github.com/glovebox/glovebox/internal/testutil"
)

func TestCompileCode_FormatsValues(t *testing.T) {
	const accounting = `_("$"* #,##0.00_);_("$"* \(#,##0.00\);_("$"* "-"??_);_(@_)`
	for _, testCase := range []struct {
		code     string
		value    float64
		expected string
	}{
		{"General", 0.1 + 0.2, "0.3"},
		{"General", 4111111111111110, "4111111111111110"},
		{"General", 0.00001234, "0.00001234"},
		{"@", 7, "7"},
		{"0", 2.5, "3"},
		{"0", -0.2, "0"},
		{"0.00", 1.005, "1.01"},
		{"00000", 501, "00501"},
		{"0.0#", 1.5, "1.5"},
		{"#.00", 0.5, ".50"},
		{"#,##0.00", -1234567.891, "-1,234,567.89"},
		{"0.00%", 0.025, "2.50%"},
		{`$#,##0.00;[Red]($#,##0.00)`, -1599.99, "($1,599.99)"},
		{`#,##0.00\ [$€-407]`, 15.5, "15.50 €"},
		{`[$¥-804]#,##0`, 1200, "¥1,200"},
		{`0.0 "kg"`, 3, "3.0 kg"},
		{";;;", 4, "4"},
		{accounting, 1234.5, "$1,234.50"},
		{accounting, -2, "$(2.00)"},
		{accounting, 0, "$-"},
		{"0.00E+00", 198356388, "1.98E+08"},
		{"# ?/?", 2.5, "2 1/2"},
		{"000-0000", 5551234, "555-1234"},
		{`#,##0,"K"`, 1234567, "1,235K"},
		{"m/d/yy", 45322, "2024-01-31"},
		{"dd.mm.yyyy hh:mm", 45322.75, "2024-01-31 18:00"},
		{`yyyy"年"m"月"d"日"`, 45322, "2024-01-31"},
		{"[$-F800]dddd, mmmm dd, yyyy", 45322, "2024-01-31"},
		{"mmm-yy", 1, "1900-01-01"},
		{"m/d/yy", -5, "-5"},
		{"h:mm AM/PM", 0.760417, "6:15 PM"},
		{"[h]:mm:ss", 1.5, "36:00:00"},
		{"mm:ss", 90.0 / 86400, "01:30"},
	} {
		if actual := new(Registry).CompileCode(testCase.code)(testCase.value); actual != testCase.expected {
			t.Errorf("%v with code %s: expected %q, got %q", testCase.value, testCase.code, testCase.expected, actual)
		}
	}
}

func TestLookupFormatter_Date1904(t *testing.T) {
	const dateFormatID = 14
	registry := &Registry{Date1904: true}
	testutil.AssertEqual(t, registry.LookupFormatter(dateFormatID)(43860), "2024-01-31")
}
