// Package compare judges a program's stdout against the expected output. Both are
// untrusted, and its time is linear in their size.
package compare

import (
	"bytes"
	"fmt"
	"math"
	"math/big"
	"strconv"
)

const (
	// maxNumberBytes and maxExponent bound the cost of exact arithmetic. A longer token is compared as text.
	maxNumberBytes = 1100
	maxExponent    = 1000
	// roundingMargin bounds the relative error of float64 parsing and subtraction.
	roundingMargin = 1e-14
)

var byteOrderMark = []byte("\ufeff")

// Output returns where actual differs from expected, such as "at line 2", or "" if they match. Without a
// tolerance it compares lines, ignoring their trailing whitespace and trailing empty lines. With one it
// compares whitespace-separated tokens, and numbers match if their absolute or relative error is within it.
func Output(actual, expected []byte, tolerance *float64) string {
	// An editor may have saved the expected output with a byte order mark.
	if !bytes.HasPrefix(actual, byteOrderMark) {
		expected = bytes.TrimPrefix(expected, byteOrderMark)
	}
	if tolerance != nil {
		return compareTokens(actual, expected, *tolerance)
	}
	for lineNumber := 1; len(actual) > 0 || len(expected) > 0; lineNumber++ {
		var actualLine, expectedLine []byte
		actualLine, actual, _ = bytes.Cut(actual, []byte("\n"))
		expectedLine, expected, _ = bytes.Cut(expected, []byte("\n"))
		if !bytes.Equal(bytes.TrimRight(actualLine, " \t\r"), bytes.TrimRight(expectedLine, " \t\r")) {
			return fmt.Sprintf("at line %d", lineNumber)
		}
	}
	return ""
}

func compareTokens(actual, expected []byte, tolerance float64) string {
	for tokenNumber := 1; ; tokenNumber++ {
		var actualToken, expectedToken []byte
		actualToken, actual = cutToken(actual)
		expectedToken, expected = cutToken(expected)
		if len(actualToken) == 0 && len(expectedToken) == 0 {
			return ""
		}
		if !bytes.Equal(actualToken, expectedToken) && !matchNumbers(actualToken, expectedToken, tolerance) {
			return fmt.Sprintf("at token %d: expected %s, got %s",
				tokenNumber, formatToken(expectedToken), formatToken(actualToken))
		}
	}
}

func isSpace(c byte) bool { return c == ' ' || c >= '\t' && c <= '\r' }

// cutToken returns the first token of text, which is empty at its end, and the rest.
func cutToken(text []byte) (token, rest []byte) {
	start := 0
	for start < len(text) && isSpace(text[start]) {
		start++
	}
	end := start
	for end < len(text) && !isSpace(text[end]) {
		end++
	}
	return text[start:end], text[end:]
}

func formatToken(token []byte) string {
	if len(token) == 0 {
		return "the end of the output"
	}
	return fmt.Sprintf("%.40q", token)
}

// matchNumbers reports whether both tokens are decimal numbers within tolerance of each other.
func matchNumbers(actualToken, expectedToken []byte, tolerance float64) bool {
	if !isDecimal(actualToken) || !isDecimal(expectedToken) {
		return false
	}
	actual, actualErr := strconv.ParseFloat(string(actualToken), 64)
	expected, expectedErr := strconv.ParseFloat(string(expectedToken), 64)
	scale := max(math.Abs(expected), 1)
	excess := math.Abs(actual-expected)/scale - tolerance
	if actualErr == nil && expectedErr == nil && math.Abs(excess) > roundingMargin*(1+tolerance) {
		return excess < 0
	}
	return matchExactly(string(actualToken), string(expectedToken), tolerance)
}

// isDecimal excludes what the parsers accept besides decimals: NaN, infinities, hexadecimal, fractions and underscores.
func isDecimal(token []byte) bool {
	if len(token) == 0 || len(token) > maxNumberBytes || len(bytes.Trim(token, "0123456789+-.eE")) > 0 {
		return false
	}
	exponentIndex := bytes.IndexAny(token, "eE")
	if exponentIndex < 0 {
		return true
	}
	exponent, err := strconv.Atoi(string(token[exponentIndex+1:]))
	return err == nil && exponent >= -maxExponent && exponent <= maxExponent
}

// matchExactly decides an error that float64 cannot tell from the tolerance.
func matchExactly(actualText, expectedText string, tolerance float64) bool {
	actual, isActualValid := new(big.Rat).SetString(actualText)
	expected, isExpectedValid := new(big.Rat).SetString(expectedText)
	// The shortest decimal form is the number that the caller wrote.
	maxError, isToleranceValid := new(big.Rat).SetString(strconv.FormatFloat(tolerance, 'g', -1, 64))
	if !isActualValid || !isExpectedValid || !isToleranceValid {
		return false
	}
	difference := actual.Abs(actual.Sub(actual, expected))
	if expected.Abs(expected).Cmp(big.NewRat(1, 1)) > 0 {
		maxError.Mul(maxError, expected)
	}
	return difference.Cmp(maxError) <= 0
}
