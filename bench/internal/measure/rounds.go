package measure

import (
	"fmt"
	"slices"
)

// RoundCount is the number of interleaved rounds, so that drift in the host's speed affects all executors equally.
const RoundCount = 3

// RoundValues has one value of a measurement for each round.
type RoundValues []float64

// ComputeMedian returns the middle value.
func (v RoundValues) ComputeMedian() float64 { return slices.Sorted(slices.Values(v))[len(v)/2] }

// DivideBy returns the ratio of v to divisors in each round.
func (v RoundValues) DivideBy(divisors RoundValues) RoundValues {
	ratios := make(RoundValues, len(v))
	for i := range v {
		ratios[i] = v[i] / divisors[i]
	}
	return ratios
}

// FormatWithRange formats the median and the range with two significant digits, as in "2.2x (2.1 to 2.4)".
func (v RoundValues) FormatWithRange(unit string) string {
	if len(v) == 0 {
		return "-"
	}
	return fmt.Sprintf("%s%s (%s to %s)", FormatTwoDigits(v.ComputeMedian()), unit,
		FormatTwoDigits(slices.Min(v)), FormatTwoDigits(slices.Max(v)))
}
