package numfmt

import (
	"math"
	"strconv"
	"strings"

	"github.com/xuri/nfp"
)

// decimalSection is one section of a format code such as "$#,##0.00" or "0.0%".
type decimalSection struct {
	prefix, suffix string
	// hasDigits is false for a section that has only literals, such as "-" for zero.
	hasDigits         bool
	hasGrouping       bool
	hasDecimalPoint   bool
	minIntegerDigits  int
	minFractionDigits int
	maxFractionDigits int
	scale             float64
}

// compileDecimal returns nil for a format with conditions, exponents, fractions,
// times, or literals between its digits.
func compileDecimal(sections []nfp.Section) Formatter {
	var compiled []decimalSection
	for _, section := range sections {
		if section.Type == nfp.TokenSectionText {
			continue
		}
		decimal := decimalSection{scale: 1}
		for i, token := range section.Items {
			if !decimal.addToken(token, section.Items[i+1:]) {
				return nil
			}
		}
		compiled = append(compiled, decimal)
	}
	if len(compiled) == 0 {
		return nil
	}
	return func(value float64) string {
		section := compiled[0]
		sign := ""
		switch {
		case value == 0 && len(compiled) > 2:
			section = compiled[2]
		case value < 0 && len(compiled) > 1:
			section = compiled[1]
		case value < 0:
			sign = "-"
		}
		// An empty section hides the value, but the output must still contain it.
		if formatted := section.formatNumber(sign, math.Abs(value)); formatted != "" {
			return formatted
		}
		return FormatGeneral(value)
	}
}

// addToken applies token to the section, and reports whether the fast path supports it.
func (d *decimalSection) addToken(token nfp.Token, following []nfp.Token) bool {
	switch token.TType {
	case nfp.TokenTypeColor, nfp.TokenTypeAlignment, nfp.TokenTypeRepeatsChar:
	case nfp.TokenTypeLiteral:
		d.addLiteral(token.TValue)
	case nfp.TokenTypePercent:
		d.scale *= math.Pow(100, float64(len(token.TValue)))
		d.addLiteral(token.TValue)
	case nfp.TokenTypeCurrencyLanguage:
		for _, part := range token.Parts {
			if part.Token.TType == nfp.TokenSubTypeCurrencyString {
				d.addLiteral(part.Token.TValue)
			}
		}
	case nfp.TokenTypeThousandsSeparator:
		d.hasGrouping = true
		return len(following) > 0 && isPlaceholder(following[0])
	case nfp.TokenTypeDecimalPoint:
		d.hasDigits = true
		d.hasDecimalPoint = true
		return d.suffix == ""
	case nfp.TokenTypeDigitalPlaceHolder: // "?" is supported only as padding, as in the accounting zero "-"??.
		return !d.hasDigits && d.prefix != ""
	default:
		d.addPlaceholder(token)
		return isPlaceholder(token) && d.suffix == ""
	}
	return token.TType != nfp.TokenTypeLiteral || !strings.HasPrefix(token.TValue, ",")
}

func isPlaceholder(token nfp.Token) bool {
	return token.TType == nfp.TokenTypeZeroPlaceHolder || token.TType == nfp.TokenTypeHashPlaceHolder
}

func (d *decimalSection) addPlaceholder(token nfp.Token) {
	d.hasDigits = true
	zeroCount := strings.Count(token.TValue, "0")
	if d.hasDecimalPoint {
		d.minFractionDigits += zeroCount
		d.maxFractionDigits += len(token.TValue)
	} else {
		d.minIntegerDigits += zeroCount
	}
}

func (d *decimalSection) addLiteral(text string) {
	if d.hasDigits {
		d.suffix += text
	} else {
		d.prefix += text
	}
}

func (d *decimalSection) formatNumber(sign string, magnitude float64) string {
	if !d.hasDigits {
		return strings.TrimSpace(d.prefix)
	}
	magnitude *= d.scale
	// Round half up on the decimal value. The epsilon corrects for float64, in which 1.005 is slightly below 1.005.
	if factor := math.Pow10(d.maxFractionDigits); magnitude*factor < 1e14 {
		magnitude = math.Floor(magnitude*factor*(1+1e-15)+0.5) / factor
	}
	if magnitude == 0 {
		sign = ""
	}
	integer, fraction, _ := strings.Cut(strconv.FormatFloat(magnitude, 'f', d.maxFractionDigits, 64), ".")
	integer = strings.TrimLeft(integer, "0")
	integer = strings.Repeat("0", max(0, d.minIntegerDigits-len(integer))) + integer
	for index := len(integer) - 3; d.hasGrouping && index > 0; index -= 3 {
		integer = integer[:index] + "," + integer[index:]
	}
	fraction = fraction[:max(d.minFractionDigits, len(strings.TrimRight(fraction, "0")))]
	if fraction != "" {
		fraction = "." + fraction
	}
	return strings.TrimSpace(sign + d.prefix + integer + fraction + d.suffix)
}
