package pdf

import (
	"fmt"
	"math"
	"unicode"
	"unicode/utf8"

	"github.com/glovebox/glovebox/parser/internal/layout"
	"github.com/glovebox/glovebox/parser/internal/markdown"
	"github.com/glovebox/glovebox/parser/internal/ocr"
)

// sparseTextThreshold is the character count below which a page's text may be only a stamp or a running header.
const sparseTextThreshold = 200

type pdfPage struct {
	textLayer     layout.Page
	width, height float64
	// characterCount includes unmappedCount, the characters whose font has no Unicode mapping.
	characterCount int
	unmappedCount  int
	// bodyTextBytes excludes the top and bottom margins, where stamps are usually placed.
	bodyTextBytes      int
	hasRightToLeftText bool
	// plainText, if not empty, is written instead of textLayer.
	plainText string
	ocrResult ocr.Result
	ocrErr    error
}

func (p *pdfPage) hasSparseText() bool {
	return min(p.characterCount, p.bodyTextBytes) < sparseTextThreshold
}

// isMostlyUnmapped reports whether too many characters are unmapped for the text layer to be usable.
func (p *pdfPage) isMostlyUnmapped() bool {
	return p.unmappedCount > 3 && p.unmappedCount > p.characterCount/5
}

func (p *pdfPage) countCharacters(text string) {
	for _, r := range text {
		p.characterCount++
		switch {
		case r >= ' ' && r <= '~':
		case unicode.IsControl(r) || r == utf8.RuneError || unicode.Is(unicode.Co, r) && !layout.IsBullet(r):
			p.unmappedCount++
		case unicode.In(r, unicode.Arabic, unicode.Hebrew):
			p.hasRightToLeftText = true
		}
	}
}

func (f *pdfFile) writePages() {
	classifyHeading := newHeadingClassifier(f.pages)
	var timedOutPages []int
	for i := range f.pages {
		page := &f.pages[i]
		pageNumber := i + 1
		if len(f.pages) > 1 && (page.characterCount > 0 || page.ocrResult.Completed) {
			f.doc.Out.WriteRaw(fmt.Sprintf("<!-- Page %d -->", pageNumber))
		}
		switch {
		case page.ocrErr != nil && f.doc.Context().Err() != nil:
			timedOutPages = append(timedOutPages, pageNumber)
		case page.ocrErr != nil:
			f.doc.WarnIncompletef("OCR failed on page %d: %v", pageNumber, page.ocrErr)
		case page.isMostlyUnmapped() && !page.ocrResult.HasText():
			f.doc.WarnIncompletef("the fonts on page %d have no Unicode mapping", pageNumber)
		case page.unmappedCount > 0 && !page.isMostlyUnmapped():
			f.doc.Warnf("some characters are in a font that has no Unicode mapping for them")
		}
		f.writePageContent(page, pageNumber, classifyHeading)
	}
	if len(timedOutPages) > 0 {
		f.doc.WarnIncompletef("OCR timed out for %d pages, starting at page %d", len(timedOutPages), timedOutPages[0])
	}
}

func (f *pdfFile) writePageContent(page *pdfPage, pageNumber int, classifyHeading layout.HeadingClassifier) {
	switch {
	case page.ocrResult.Completed && (page.characterCount == 0 || page.isMostlyUnmapped() && page.ocrResult.HasText()):
		ocr.WriteResult(f.doc, pageNumber, page.ocrResult)
		return
	case page.plainText != "":
		f.doc.Out.WriteRaw(markdown.Escape(page.plainText))
	default:
		page.textLayer.WriteMarkdown(f.doc.Out, classifyHeading)
	}
	// The OCR result repeats the text layer, which is more accurate, so only its additional lines are written.
	page.ocrResult.Page.RemoveDuplicateLines(page.textLayer)
	if page.ocrResult.HasText() {
		ocr.WriteResult(f.doc, pageNumber, page.ocrResult)
	}
}

// newHeadingClassifier returns a classifier that compares a font size with the most frequent size in pages.
func newHeadingClassifier(pages []pdfPage) layout.HeadingClassifier {
	textBytesBySize := map[float64]int{}
	bodySize := 0.0
	for _, page := range pages {
		for _, line := range page.textLayer.Lines {
			size := math.Round(2*line.FontSize) / 2
			textBytesBySize[size] += len(line.Text)
			if textBytesBySize[size] > textBytesBySize[bodySize] {
				bodySize = size
			}
		}
	}
	return func(fontSize float64) int {
		for i, minRatio := range []float64{1.55, 1.3, 1.17} {
			if fontSize >= minRatio*bodySize {
				return i + 1
			}
		}
		return 0
	}
}
