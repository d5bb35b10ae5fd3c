package ocr

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"image"
	_ "image/gif" // The decoders are registered only for image.DecodeConfig.
	_ "image/jpeg"
	_ "image/png"
	"strconv"

	_ "golang.org/x/image/bmp" // These are also registered only for image.DecodeConfig.
	_ "golang.org/x/image/webp"

	"github.com/glovebox/glovebox/parser/internal/document"
	"github.com/glovebox/glovebox/parser/internal/failure"
	"github.com/glovebox/glovebox/parser/internal/tool"
)

const (
	maxImagePixels = 150_000_000
	// smallImageBytes is the file size below which an image may contain only one word.
	smallImageBytes = 64 << 10
)

// ReadImage runs OCR on each page of an image file. doc.MediaType must already be set.
func ReadImage(doc *document.Document, data []byte) error {
	pageSizes, err := readPageSizes(data, doc.MediaType)
	if err != nil {
		return err
	}
	for _, size := range pageSizes {
		if float64(size.X)*float64(size.Y) > maxImagePixels {
			return failure.NewFileLimit("the image has %d x %d pixels, which exceeds the limit of %d million",
				size.X, size.Y, maxImagePixels/1_000_000)
		}
	}
	if err := doc.ReserveOCRPages(len(pageSizes)); err != nil {
		return err
	}
	doc.PageCount = len(pageSizes)
	doc.SetMetadata("width", strconv.Itoa(pageSizes[0].X))
	doc.SetMetadata("height", strconv.Itoa(pageSizes[0].Y))

	results := make([]Result, len(pageSizes))
	err = tool.WithTempFile(data, func(path string) error {
		return tool.RunParallel(len(results), func(pageIndex int) error {
			recognizer := &Recognizer{
				doc:          doc,
				inputArg:     path,
				extraArgs:    []string{"-c", "tessedit_page_number=" + strconv.Itoa(pageIndex)},
				isSmallImage: len(data) < smallImageBytes,
			}
			err := recognizer.startFirstPass()
			if err == nil {
				results[pageIndex], err = recognizer.runPasses()
			}
			return err
		})
	})
	for i, result := range results {
		if result.Completed {
			WriteResult(doc, i+1, result)
		}
	}
	return err
}

// readPageSizes returns the dimensions of each page without decoding any pixels.
func readPageSizes(data []byte, mediaType string) ([]image.Point, error) {
	if mediaType == "image/tiff" {
		return readTIFFPageSizes(data)
	}
	config, _, err := image.DecodeConfig(bytes.NewReader(data))
	return []image.Point{{X: config.Width, Y: config.Height}}, err
}

// readTIFFPageSizes follows the chain of image file directories (IFDs). x/image/tiff reads only the first.
func readTIFFPageSizes(data []byte) ([]image.Point, error) {
	const (
		bigTIFFVersion = 43
		entryBytes     = 12
		tagImageWidth  = 256
		tagImageLength = 257
		typeShort      = 3
	)
	var byteOrder binary.ByteOrder = binary.LittleEndian
	if data[0] == 'M' {
		byteOrder = binary.BigEndian
	}
	if byteOrder.Uint16(data[2:]) == bigTIFFVersion {
		return nil, failure.NewUnsupported("BigTIFF images are not supported")
	}
	var sizes []image.Point
	for ifdOffset := byteOrder.Uint32(data[4:]); ifdOffset != 0 && len(sizes) <= document.MaxOCRPages; {
		var size image.Point
		entries := data[ifdOffset+2:]
		for range byteOrder.Uint16(data[ifdOffset:]) {
			value := int(byteOrder.Uint32(entries[8:]))
			if byteOrder.Uint16(entries[2:]) == typeShort {
				value = int(byteOrder.Uint16(entries[8:]))
			}
			switch byteOrder.Uint16(entries) {
			case tagImageWidth:
				size.X = value
			case tagImageLength:
				size.Y = value
			}
			entries = entries[entryBytes:]
		}
		sizes = append(sizes, size)
		ifdOffset = byteOrder.Uint32(entries)
	}
	if len(sizes) == 0 || cmp.Or(sizes[0].X, sizes[0].Y) == 0 {
		return nil, errors.New("the TIFF's first image file directory is missing or has no dimensions")
	}
	return sizes, nil
}
