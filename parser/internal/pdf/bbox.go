package pdf

import (
	"bufio"
	"bytes"
	"html"
	"io"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/glovebox/glovebox/parser/internal/document"
	"github.com/glovebox/glovebox/parser/internal/layout"
	"github.com/glovebox/glovebox/parser/internal/markdown"
	"github.com/glovebox/glovebox/parser/internal/tool"
	"github.com/glovebox/glovebox/parser/internal/xmltree"
)

var ligatureReplacer = strings.NewReplacer(
	"ﬀ", "ff", "ﬁ", "fi", "ﬂ", "fl", "ﬃ", "ffi", "ﬄ", "ffl", "ﬅ", "st", "ﬆ", "st",
)

// ligaturePrefix is the UTF-8 prefix of the code points that ligatureReplacer replaces.
const ligaturePrefix = "\xEF\xAC"

// bboxOutput is the parsed output of pdftotext -bbox-layout.
type bboxOutput struct {
	pages []pdfPage
	// head contains the document information dictionary as title and meta elements.
	head *xmltree.Node
}

// parseBBoxOutput parses the output of pdftotext -bbox-layout. That is many
// times the size of the text, and regular enough to split without an XML parser.
func parseBBoxOutput(r io.Reader) (output bboxOutput, err error) {
	isComplete := false
	scanner := bufio.NewScanner(r)
	scanner.Buffer(make([]byte, 256<<10), tool.MaxOutputBytes)
	scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		const pageEnd = "/page>" // A leading "<" would give bytes.Index a candidate match at every tag.
		if end := bytes.Index(data, []byte(pageEnd)); end >= 0 {
			return end + len(pageEnd), data[:end], nil
		}
		isComplete = atEOF && bytes.Contains(data, []byte("</html>"))
		return 0, nil, nil
	})
	for scanner.Scan() {
		preamble, pageSource, _ := bytes.Cut(scanner.Bytes(), []byte("<page "))
		if len(output.pages) == 0 {
			// Parse always fails, because preamble ends inside the body element, but the head element is complete.
			output.head, _ = xmltree.Parse(bytes.NewReader(preamble))
		}
		output.pages = append(output.pages, parsePage(pageSource))
	}
	if !isComplete { // pdftotext truncates its output without an error when the disk is full.
		return output, document.ErrExpansionLimit
	}
	return output, scanner.Err()
}

func parsePage(source []byte) pdfPage {
	var page pdfPage
	page.width, source = parseCoordinate(source)
	page.height, source = parseCoordinate(source)
	margin := page.height / 8
	blockID := 0
	for {
		element, rest, found := bytes.Cut(source, []byte("</line>"))
		if !found {
			break
		}
		source = rest
		precedingTags, lineSource, _ := bytes.Cut(element, []byte("<line "))
		if bytes.Contains(precedingTags, []byte("<block ")) {
			blockID++
		}
		line := parseLine(lineSource)
		line.BlockID = blockID
		page.countCharacters(line.Text)
		if line.Bottom > margin && line.Top < page.height-margin {
			page.bodyTextBytes += len(line.Text)
		}
		page.textLayer.Lines = append(page.textLayer.Lines, line)
	}
	page.textLayer.NormalizeRotation()
	return page
}

func parseLine(source []byte) layout.Line {
	var line layout.Line
	line.Box, source = parseBox(source)
	var firstBox, previousBox layout.Box
	text := make([]byte, 0, 128)
	maxWordBytes := 0
	previousPitch := 0.0
	for bytes.IndexByte(source, '"') >= 0 {
		var wordBox layout.Box
		var word []byte
		wordBox, source = parseBox(source)
		word, source, _ = bytes.Cut(bytes.TrimPrefix(source, []byte(">")), []byte("<"))
		if bytes.IndexByte(word, '&') >= 0 || bytes.Contains(word, []byte(ligaturePrefix)) {
			word = []byte(ligatureReplacer.Replace(html.UnescapeString(string(word))))
		}
		pitch := wordBox.Width() / float64(len(word))
		switch {
		case len(text) == 0:
			firstBox = wordBox
		case areAdjacent(previousBox, wordBox), hasSuperscript(wordBox, previousBox):
		case hasSuperscript(previousBox, wordBox) && markdown.FormatSuperscript(string(word)) != string(word):
			word = []byte(markdown.FormatSuperscript(string(word)))
		default:
			// A gap must also exceed the pitch, because a space in a monospaced font is one character wide.
			if wordBox.Left-previousBox.Right > max(0.4*wordBox.Height(), 1.15*min(pitch, previousPitch)) {
				line.Gaps = append(line.Gaps, layout.Gap{TextOffset: len(text), Left: previousBox.Right, Right: wordBox.Left})
			}
			text = append(text, ' ')
		}
		if len(word) > maxWordBytes {
			maxWordBytes = len(word)
			line.FontSize = estimateFontSize(word, wordBox)
		}
		text = append(text, word...)
		previousBox = wordBox
		previousPitch = pitch
	}
	line.Text = string(text)
	line.QuarterTurns = estimateQuarterTurns(firstBox, previousBox)
	return line
}

// estimateQuarterTurns returns a line's clockwise rotation from the boxes of its first and last words.
func estimateQuarterTurns(first, last layout.Box) int {
	deltaX := last.Left - first.Left
	deltaY := last.Top - first.Top
	switch {
	case math.Abs(deltaY) > math.Abs(deltaX) && deltaY > 0:
		return 1
	case math.Abs(deltaY) > math.Abs(deltaX):
		return 3
	case deltaX < 0:
		return 2
	}
	return 0
}

// estimateFontSize returns the height of box. For a CJK word it uses the character
// width if that is smaller, because CJK fonts have taller boxes than Latin fonts of the same size.
func estimateFontSize(word []byte, box layout.Box) float64 {
	if word[0] >= utf8.RuneSelf && !bytes.ContainsFunc(word, func(r rune) bool { return !layout.IsCJK(r) }) {
		return min(box.Height(), box.Width()/float64(utf8.RuneCount(word)))
	}
	return box.Height()
}

// areAdjacent reports whether no space separates two boxes, as at a font change inside a word or in CJK text.
func areAdjacent(previous, next layout.Box) bool {
	return math.Abs(next.Left-previous.Right) < 0.07*previous.Height() &&
		math.Abs(next.Bottom-previous.Bottom) < 0.2*previous.Height()
}

// hasSuperscript reports whether candidate is an exponent or a footnote reference on either side of base.
func hasSuperscript(base, candidate layout.Box) bool {
	size := base.Height()
	return candidate.Height() < 0.85*size && base.Bottom-candidate.Bottom > 0.25*size &&
		min(math.Abs(candidate.Left-base.Right), math.Abs(base.Left-candidate.Right)) < 0.15*size &&
		candidate.Bottom > base.Top
}

func parseBox(source []byte) (box layout.Box, rest []byte) {
	box.Left, rest = parseCoordinate(source)
	box.Top, rest = parseCoordinate(rest)
	box.Right, rest = parseCoordinate(rest)
	box.Bottom, rest = parseCoordinate(rest)
	return box, rest
}

// parseCoordinate parses the next attribute value in source, which always has
// six decimal places. strconv.ParseFloat would double the parsing time.
func parseCoordinate(source []byte) (value float64, rest []byte) {
	millionths := 0
	scale := 1e-6
	for i := bytes.IndexByte(source, '"') + 1; i < len(source); i++ {
		switch character := source[i]; character {
		case '"':
			return float64(millionths) * scale, source[i+1:]
		case '-':
			scale = -scale
		case '.':
		default:
			millionths = 10*millionths + int(character-'0')
		}
	}
	return 0, nil
}
