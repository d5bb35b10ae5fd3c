package pdf

import (
	"bytes"
	"cmp"
	"math"
	"strconv"
	"strings"

	"github.com/glovebox/glovebox/parser/internal/ocr"
	"github.com/glovebox/glovebox/parser/internal/tool"
)

const (
	pointsPerInch = 72
	maxRenderDPI  = 300
	// maxRenderPixels bounds a rendered page. An oversized page is rendered below maxRenderDPI.
	maxRenderPixels = 20_000_000
)

// recognizeScannedPages runs OCR on each page whose text layer is empty, mostly unmapped, or sparse over a large image.
func (f *pdfFile) recognizeScannedPages() error {
	var scannedIndexes []int
	var imageAreaByPage map[int]float64
	for i, page := range f.pages {
		if page.characterCount > 0 && page.hasSparseText() && imageAreaByPage == nil {
			imageAreaByPage = f.measureImageAreas()
		}
		hasLargeImage := imageAreaByPage[i+1] > page.width*page.height/4
		if page.characterCount == 0 || page.isMostlyUnmapped() || page.hasSparseText() && hasLargeImage {
			scannedIndexes = append(scannedIndexes, i)
		}
	}
	if len(scannedIndexes) < len(f.pages) && f.hasImages() {
		f.doc.Warnf("text inside pictures was not extracted on pages that have a text layer")
	}
	if err := f.doc.ReserveOCRPages(len(scannedIndexes)); err != nil {
		return err
	}
	err := tool.RunParallel(len(scannedIndexes), func(i int) error {
		page := &f.pages[scannedIndexes[i]]
		page.ocrResult, page.ocrErr = f.recognizePage(scannedIndexes[i]+1, page)
		return nil
	})
	return cmp.Or(err, f.doc.Context().Err())
}

// hasImages searches the raw file instead of running a tool, because an image dictionary is never compressed.
func (f *pdfFile) hasImages() bool {
	return f.containsAny("/Image ", "/BitsPerComponent", "/ImageMask")
}

// measureImageAreas returns the total image area in square points for each page number.
func (f *pdfFile) measureImageAreas() map[int]float64 {
	areaByPage := map[int]float64{}
	if !f.hasImages() {
		return areaByPage
	}
	listing, _ := tool.Run(f.doc.Context(), nil, "pdfimages", "-list", f.path) // Partial output is still valid.
	for row := range strings.Lines(string(listing)) {
		fields := strings.Fields(row)
		if len(fields) < 15 || fields[2] != "image" && fields[2] != "stencil" {
			continue
		}
		parseField := func(index int) float64 {
			value, _ := strconv.ParseFloat(fields[index], 64)
			return max(value, 1)
		}
		pageNumber := int(parseField(0))
		widthPixels := parseField(3)
		heightPixels := parseField(4)
		xPPI := parseField(len(fields) - 4)
		yPPI := parseField(len(fields) - 3)
		areaByPage[pageNumber] += pointsPerInch * widthPixels / xPPI * pointsPerInch * heightPixels / yPPI
	}
	return areaByPage
}

func (f *pdfFile) recognizePage(pageNumber int, page *pdfPage) (result ocr.Result, err error) {
	ctx := f.doc.Context()
	if err := ctx.Err(); err != nil {
		return ocr.Result{}, err
	}
	dpi := int(max(1, min(maxRenderDPI, pointsPerInch*math.Sqrt(maxRenderPixels/max(1, page.width*page.height)))))
	// Start Tesseract first, so that it loads its models while pdftoppm renders the page.
	recognizer, err := ocr.StartRecognizer(f.doc, dpi)
	if err != nil {
		return ocr.Result{}, err
	}
	defer recognizer.Close()
	pageArg := strconv.Itoa(pageNumber)
	pgm, err := tool.Run(ctx, nil, "pdftoppm", "-gray", "-r", strconv.Itoa(dpi), "-f", pageArg, "-l", pageArg, f.path)
	if err != nil || isBlankPGM(pgm) {
		return ocr.Result{}, err
	}
	err = tool.WithTempFile(pgm, func(path string) (err error) {
		result, err = recognizer.RecognizeFile(path)
		return err
	})
	return result, err
}

// isBlankPGM reports whether all pixels of a PGM image have the same value.
func isBlankPGM(pgm []byte) bool {
	const headerLineCount = 3
	pixels := bytes.SplitN(pgm, []byte("\n"), headerLineCount+1)[headerLineCount]
	return bytes.Count(pixels, pixels[:1]) == len(pixels)
}
