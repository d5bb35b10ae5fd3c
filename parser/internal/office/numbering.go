package office

import (
	"cmp"
	"strconv"
	"strings"
)

// MaxListLevels is the number of levels in a list definition.
const MaxListLevels = 9

// ListLevel defines the item labels at one level of a list.
type ListLevel struct {
	// NumberFormat is a WordprocessingML numFmt value, such as "lowerLetter".
	NumberFormat string
	// LevelText is the label template, in which "%1" is the number at the first level, and so on.
	LevelText string
	Start     int
}

// List computes item labels. Word does not store them, but the text can refer to a clause by its label.
type List struct {
	Levels [MaxListLevels]ListLevel
	// ItemCounts is the current number of items at each level.
	ItemCounts [MaxListLevels]int
}

// AddItem counts an item at depth, and returns its label, or "-" for a bullet.
func (l *List) AddItem(depth int) string {
	depth = max(0, min(depth, MaxListLevels-1))
	l.ItemCounts[depth]++
	clear(l.ItemCounts[depth+1:])
	if format := l.Levels[depth].NumberFormat; format == "" || format == "bullet" {
		return "-"
	}
	label := l.Levels[depth].LevelText
	for i, level := range l.Levels[:depth+1] {
		number := level.Start + max(l.ItemCounts[i], 1) - 1
		label = strings.ReplaceAll(label, "%"+strconv.Itoa(i+1), formatListNumber(number, level.NumberFormat))
	}
	return strings.TrimSpace(label)
}

// formatListNumber falls back to decimal if format is unknown or n is outside its range.
func formatListNumber(n int, format string) string {
	const maxNonDecimal = 3_999
	var text string
	switch {
	case format == "none":
		return ""
	case n < 1 || n > maxNonDecimal:
	case strings.HasSuffix(format, "Letter"):
		text = strings.Repeat(string(rune('a'+(n-1)%26)), (n-1)/26+1)
	case strings.HasSuffix(format, "Roman"):
		text = formatRomanNumeral(n)
	case strings.Contains(format, "Counting") && n < 100:
		text = formatChineseNumeral(n)
	}
	if strings.HasPrefix(format, "upper") {
		text = strings.ToUpper(text)
	}
	return cmp.Or(text, strconv.Itoa(n))
}

func formatRomanNumeral(n int) (text string) {
	symbols := strings.Fields("m cm d cd c xc l xl x ix v iv i")
	for i, value := range []int{1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1} {
		text += strings.Repeat(symbols[i], n/value)
		n %= value
	}
	return text
}

// formatChineseNumeral requires n to be between 1 and 99.
func formatChineseNumeral(n int) string {
	digits := [...]string{"", "一", "二", "三", "四", "五", "六", "七", "八", "九"}
	if n < 10 {
		return digits[n]
	}
	return strings.TrimPrefix(digits[n/10], "一") + "十" + digits[n%10]
}
