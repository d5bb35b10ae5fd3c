package measure

import (
	"testing"

	"github.com/glovebox/glovebox/internal/testutil"
)

func TestRoundValues_RatioIsMedianOfRounds(t *testing.T) {
	ratios := RoundValues{1234, 100, 45}.DivideBy(RoundValues{10, 3, 20})
	testutil.AssertEqual(t, ratios.FormatWithRange("x"), "33x (2.2 to 120)")
}
