package truncate

import (
	"sort"

	"github.com/glovebox/glovebox/gateway/internal/jsoncodec"
)

// shortStringBytes is the encoded length below which FitJSON drops array items instead of shortening strings.
const shortStringBytes = 1024

// ComputeMinStringBytes returns the smallest limit that FitJSON applies to the encoded length of a string.
func ComputeMinStringBytes(maxBytes int) int { return alignLimit(min(shortStringBytes, maxBytes/4)) }

// alignLimit rounds a limit on strings down to a multiple of 4, which keeps base64 valid.
func alignLimit(limit int) int { return limit &^ 3 }

// FitJSON truncates tree, in place, to an encoded size of at most maxBytes. See jsoncodec.EncodeTree for its form.
// Long strings are truncated first, which preserves short fields and whole array items. Then all arrays are
// limited to one length. If that is not enough, fits is false.
func FitJSON(tree any, maxBytes int) (fitted any, truncated, fits bool) {
	if jsoncodec.CountEncodedBytes(tree) <= maxBytes {
		return tree, false, true
	}
	sizes := treeSizes{minStringBytes: ComputeMinStringBytes(maxBytes)}
	sizes.addValue(tree, 0)
	spareBytes := maxBytes
	for maxItems, size := range sizes.bytesByMinItems {
		if spareBytes -= size; spareBytes >= 0 {
			continue
		}
		if maxItems == 0 {
			return nil, false, false
		}
		return truncateValue(tree, sizes.minStringBytes, maxItems-1), true, true
	}
	extraBytes := sort.Search(spareBytes, func(extraBytes int) bool {
		total := 0
		for _, excess := range sizes.excessStringBytes {
			total += min(excess, extraBytes+1)
		}
		return total > spareBytes
	})
	return truncateValue(tree, alignLimit(sizes.minStringBytes+extraBytes), len(sizes.bytesByMinItems)), true, true
}

// treeSizes gives the encoded size of a tree under any limits, so that no candidate has to be encoded.
type treeSizes struct {
	minStringBytes int
	// bytesByMinItems has, at index n, the size of the values that are present only if arrays may have
	// n items or more. It counts at most minStringBytes of each string.
	bytesByMinItems []int
	// excessStringBytes has the uncounted size of each longer string.
	excessStringBytes []int
}

func (s *treeSizes) addValue(value any, minItems int) {
	if minItems == len(s.bytesByMinItems) {
		s.bytesByMinItems = append(s.bytesByMinItems, 0)
	}
	size := len("[]") // Each of an array, an object and a string has two delimiters.
	switch value := value.(type) {
	case string:
		contentBytes := jsoncodec.CountQuotedBytes(value) - size
		size += min(contentBytes, s.minStringBytes)
		if contentBytes > s.minStringBytes {
			s.excessStringBytes = append(s.excessStringBytes, contentBytes-s.minStringBytes)
		}
	case []any:
		for i, item := range value {
			s.addValue(item, max(minItems, i+1))
			s.bytesByMinItems[max(minItems, i+1)] += min(i, len(","))
		}
	case map[string]any:
		size += max(len(value)-1, 0)
		for name, field := range value {
			size += jsoncodec.CountQuotedBytes(name) + len(":")
			s.addValue(field, minItems)
		}
	default:
		size = jsoncodec.CountEncodedBytes(value)
	}
	s.bytesByMinItems[minItems] += size
}

func truncateValue(value any, maxStringBytes, maxItems int) any {
	switch typed := value.(type) {
	case string:
		if prefix, _ := jsoncodec.FitString(typed, maxStringBytes); len(prefix) < len(typed) {
			return prefix
		}
	case []any:
		items := typed[:min(len(typed), maxItems)]
		for i, item := range items {
			items[i] = truncateValue(item, maxStringBytes, maxItems)
		}
		return items
	case map[string]any:
		for name, field := range typed {
			typed[name] = truncateValue(field, maxStringBytes, maxItems)
		}
	}
	return value
}
