package cfb

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"io"

	"github.com/glovebox/glovebox/internal/protocol/parsewire"
	"github.com/glovebox/glovebox/parser/internal/binread"
	"github.com/glovebox/glovebox/parser/internal/document"
	"github.com/glovebox/glovebox/parser/internal/failure"
	"github.com/glovebox/glovebox/parser/internal/office"
)

// Record instances of a pptSlideListWithText container.
const (
	slideListInstance = 0
	notesListInstance = 2
)

// ReadPPT parses a PowerPoint binary file ([MS-PPT]).
func ReadPPT(doc *document.Document, storage *Storage) error {
	const currentUserAtomBytes = 0x14
	defer readSummaryInformation(doc, storage)
	doc.MediaType = "application/vnd.ms-powerpoint"
	stream, err := storage.ReadStream("PowerPoint Document")
	if err != nil {
		return err
	}
	currentUser, err := storage.ReadStream("Current User")
	if err != nil {
		return err
	}
	if binread.Uint32(currentUser, 8) != currentUserAtomBytes {
		return failure.NewUnsupported("PowerPoint 95 files are not supported; save the file again")
	}
	objects, root, err := readPersistObjects(stream, binread.Uint32(currentUser, 16), doc.Password())
	if err != nil {
		return err
	}
	if err := writeSlides(doc, root, objects); err != nil {
		return err
	}
	for child := range root.iterateChildren() {
		if child.recordType == pptHeadersFooters {
			writeLabeledStrings(doc.Out, child)
		}
	}
	return attachPPTObjects(doc, root, objects)
}

func writeSlides(doc *document.Document, root pptRecord, objects map[int]pptRecord) error {
	const showFlagsOffset, flagHidden = 10, 4
	slides := listSlides(doc, root, slideListInstance, objects)
	notesBySlideID := map[int]*pptSlide{}
	for _, notes := range listSlides(doc, root, notesListInstance, objects) {
		if atom := notes.record.findChild(pptNotesAtom); len(atom.data) >= 4 {
			notesBySlideID[binread.Uint32(atom.data, 0)] = notes
		}
	}
	if err := doc.SetPageCount(len(slides)); err != nil {
		return err
	}
	for i, slide := range slides {
		// The body is rendered before the heading, because writeRecord sets slide.title.
		body := doc.CaptureBlocks(func() { slide.writeRecord(slide.record, 0) })
		showInfo := slide.record.findChild(pptSlideShowSlideInfoAtom).data
		hidden := len(showInfo) > showFlagsOffset && showInfo[showFlagsOffset]&flagHidden != 0
		office.WriteSlideHeading(doc.Out, i+1, slide.title, hidden)
		doc.Out.WriteRaw(body)
		if notes := notesBySlideID[slide.id]; notes != nil {
			doc.WriteSection(3, office.SpeakerNotesTitle, func() { notes.writeRecord(notes.record, 0) })
		}
	}
	return nil
}

// listSlides returns the slides or the notes slides, according to listInstance.
func listSlides(doc *document.Document, root pptRecord, listInstance int, objects map[int]pptRecord) []*pptSlide {
	var slides []*pptSlide
	for list := range root.iterateChildren() {
		if list.recordType != pptSlideListWithText || list.instance != listInstance {
			continue
		}
		for entry := range list.iterateChildren() {
			if entry.recordType == pptSlidePersistAtom {
				record := objects[binread.Uint32(entry.data, 0)]
				slides = append(slides, &pptSlide{doc: doc, record: record, id: binread.Uint32(entry.data, 12)})
			} else if len(slides) > 0 {
				slide := slides[len(slides)-1]
				slide.outlineTexts = slide.appendText(slide.outlineTexts, entry)
			}
		}
	}
	return slides
}

// attachPPTObjects parses the embedded OLE objects. Macros and ActiveX controls
// use the same storage format, but have no pptExternalOleEmbed entry and are skipped.
func attachPPTObjects(doc *document.Document, root pptRecord, objects map[int]pptRecord) error {
	for entry := range root.findChild(pptExternalObjectList).iterateChildren() {
		if entry.recordType != pptExternalOleEmbed {
			continue
		}
		object := objects[binread.Uint32(entry.findChild(pptExternalOleObjectAtom).data, 16)]
		err := doc.ReadAttachment("embedded object", func(nested *document.Document) error {
			return readPPTObject(nested, object)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// readPPTObject parses an ExOleObjStg record, which is compressed unless its instance is 0.
func readPPTObject(doc *document.Document, object pptRecord) error {
	if object.instance == 0 {
		return doc.Parse(object.data, "")
	}
	r, err := zlib.NewReader(bytes.NewReader(object.data[4:]))
	if err != nil {
		return err
	}
	// PowerPoint does not terminate the zlib stream, so read the declared size instead of reading to EOF.
	data := make([]byte, min(binread.Uint32(object.data, 0), parsewire.MaxFileBytes))
	_, err = io.ReadFull(r, data)
	if err = cmp.Or(doc.AddExpandedBytes(uint64(len(data))), err); err != nil {
		return err
	}
	return doc.Parse(data, "")
}
