// Package numfmt formats spreadsheet numbers according to untrusted format codes,
// and dates as ISO 8601. Common codes have a fast path; the others use excelize,
// which parses the code again for every cell.
package numfmt

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"
	"github.com/xuri/nfp"
)

// Formatter formats a cell value.
type Formatter func(value float64) string

// Registry holds the number formats of one workbook. The zero value is ready to use.
type Registry struct {
	// Date1904 is true if the workbook uses the 1904 date system.
	Date1904 bool

	codes       map[int]string
	formatters  map[int]Formatter
	scratchFile *excelize.File
}

// builtinCodes maps the IDs that a workbook can use without defining them to format
// codes. LookupFormatter handles the date IDs, which all have the same output format.
var builtinCodes = map[int]string{
	1: "0", 2: "0.00", 3: "#,##0", 4: "#,##0.00",
	5: `"$"#,##0;("$"#,##0)`, 6: `"$"#,##0;("$"#,##0)`,
	7: `"$"#,##0.00;("$"#,##0.00)`, 8: `"$"#,##0.00;("$"#,##0.00)`,
	9: "0%", 10: "0.00%", 11: "0.00E+00", 12: "# ?/?", 13: "# ??/??",
	18: "h:mm AM/PM", 19: "h:mm:ss AM/PM", 20: "h:mm", 21: "h:mm:ss", 22: "yyyy-mm-dd hh:mm",
	32: "h:mm", 33: "h:mm:ss", 34: "h:mm", 35: "h:mm:ss", 55: "h:mm", 56: "h:mm:ss",
	37: "#,##0;(#,##0)", 38: "#,##0;(#,##0)", 39: "#,##0.00;(#,##0.00)", 40: "#,##0.00;(#,##0.00)",
	41: `#,##0;(#,##0);"-"`, 42: `"$"#,##0;"$"(#,##0);"$"-`,
	43: `#,##0.00;(#,##0.00);"-"`, 44: `"$"#,##0.00;"$"(#,##0.00);"$"-`,
	45: "mm:ss", 46: "[h]:mm:ss", 47: "mm:ss.0", 48: "##0.0E+0",
}

// DefineFormat registers code under id.
func (r *Registry) DefineFormat(id int, code string) {
	if r.codes == nil {
		r.codes = map[int]string{}
	}
	r.codes[id] = code
}

// LookupFormatter returns the cached Formatter for a defined or built-in id.
func (r *Registry) LookupFormatter(id int) Formatter {
	if formatter, found := r.formatters[id]; found {
		return formatter
	}
	code, defined := r.codes[id]
	if !defined {
		code = builtinCodes[id]
		if code == "" && (id >= 14 && id <= 17 || id >= 27 && id <= 36 || id >= 50 && id <= 58) {
			code = "yyyy-mm-dd"
		}
	}
	if r.formatters == nil {
		r.formatters = map[int]Formatter{}
	}
	r.formatters[id] = r.CompileCode(code)
	return r.formatters[id]
}

// CompileCode returns the Formatter for a format code.
func (r *Registry) CompileCode(code string) Formatter {
	if code == "" || code == "@" || strings.EqualFold(code, "general") {
		return FormatGeneral
	}
	codeParser := nfp.NumberFormatParser()
	sections := codeParser.Parse(code)
	if len(sections) == 0 {
		return FormatGeneral
	}
	if timeLayout := selectDateLayout(sections[0]); timeLayout != "" {
		return func(serial float64) string { return r.formatDate(serial, timeLayout) }
	}
	if formatter := compileDecimal(sections); formatter != nil {
		return formatter
	}
	return r.compileWithExcelize(code)
}

// FormatGeneral formats value with a spreadsheet's 15 significant digits, which hides floating-point error.
func FormatGeneral(value float64) string {
	if magnitude := math.Abs(value); magnitude >= 1e15 && magnitude < 1e21 || magnitude < 1e-4 && magnitude >= 1e-9 {
		value, _ = strconv.ParseFloat(strconv.FormatFloat(value, 'e', 14, 64), 64)
		return strconv.FormatFloat(value, 'f', -1, 64)
	}
	return strconv.FormatFloat(value, 'G', 15, 64)
}

// selectDateLayout returns the time layout for section, or "" if section has no calendar date.
func selectDateLayout(section nfp.Section) string {
	var fieldLetters []byte
	for _, token := range section.Items {
		switch {
		case token.TType == nfp.TokenTypeElapsedDateTimes:
			return ""
		case token.TType == nfp.TokenTypeDateTimes && token.TValue != "" && !strings.Contains(token.TValue, "/"):
			fieldLetters = append(fieldLetters, token.TValue[0]|0x20)
		}
	}
	hasAnyField := func(letters string) bool { return strings.ContainsAny(string(fieldLetters), letters) }
	switch {
	case !hasAnyField("yde") && (!hasAnyField("m") || hasAnyField("hs")):
		return ""
	case hasAnyField("s"):
		return time.DateTime
	case hasAnyField("h"):
		return "2006-01-02 15:04"
	}
	return time.DateOnly
}

func (r *Registry) formatDate(serial float64, timeLayout string) string {
	const (
		maxSerial     = 2_958_465 // 31 December 9999.
		leapDaySerial = 60        // Excel incorrectly counts 29 February 1900.
		secondsPerDay = 86_400
	)
	if !(serial >= 0 && serial < maxSerial+1) {
		return FormatGeneral(serial)
	}
	epoch := time.Date(1899, time.December, 30, 0, 0, 0, 0, time.UTC)
	switch {
	case r.Date1904:
		epoch = time.Date(1904, time.January, 1, 0, 0, 0, 0, time.UTC)
	case serial < leapDaySerial:
		serial++
	}
	return time.Unix(epoch.Unix()+int64(math.Round(serial*secondsPerDay)), 0).UTC().Format(timeLayout)
}

// compileWithExcelize formats values through a cell of a scratch workbook, because excelize exports no formatter.
func (r *Registry) compileWithExcelize(code string) Formatter {
	const sheet, cell = "Sheet1", "A1"
	if r.scratchFile == nil {
		r.scratchFile = excelize.NewFile()
	}
	file := r.scratchFile
	styleID, err := file.NewStyle(&excelize.Style{CustomNumFmt: &code})
	if err != nil {
		return FormatGeneral
	}
	return func(value float64) string {
		if file.SetCellFloat(sheet, cell, value, -1, 64) != nil || file.SetCellStyle(sheet, cell, cell, styleID) != nil {
			return FormatGeneral(value)
		}
		formatted, err := file.GetCellValue(sheet, cell)
		formatted = strings.TrimSpace(formatted)
		if err != nil || formatted == "" {
			return FormatGeneral(value)
		}
		return formatted
	}
}
