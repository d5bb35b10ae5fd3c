package cfb

import (
	"fmt"
	"iter"
	"slices"

	"github.com/glovebox/glovebox/parser/internal/binread"
)

// Record types of [MS-PPT].
const (
	pptNotesAtom              = 0x03F1
	pptSlidePersistAtom       = 0x03F3
	pptSlideShowSlideInfoAtom = 0x03F9
	pptExternalObjectList     = 0x0409
	pptOutlineTextRefAtom     = 0x0F9E
	pptTextHeaderAtom         = 0x0F9F
	pptTextCharsAtom          = 0x0FA0
	pptTextBytesAtom          = 0x0FA8
	pptCString                = 0x0FBA
	pptExternalOleObjectAtom  = 0x0FC3
	pptExternalOleEmbed       = 0x0FCC
	pptHeadersFooters         = 0x0FD9
	pptSlideListWithText      = 0x0FF0
	pptBinaryTagDataBlob      = 0x138B
	pptComment10              = 0x2EE0
)

// Record types of [MS-ODRAW].
const (
	officeArtSpgrContainer = 0xF003
	officeArtSpContainer   = 0xF004
	officeArtClientTextbox = 0xF00D
	officeArtChildAnchor   = 0xF00F
	officeArtTertiaryFOPT  = 0xF122
)

const pptRecordHeaderBytes = 8

type pptRecord struct {
	recordType  int
	instance    int
	isContainer bool
	data        []byte
}

// parsePPTRecord parses the record at the start of data, and clamps its length to that of data.
func parsePPTRecord(data []byte) pptRecord {
	const containerVersion = 0xF
	recordType := binread.Uint16(data, 2)
	end := min(len(data), pptRecordHeaderBytes+binread.Uint32(data, 4))
	return pptRecord{
		recordType:  recordType,
		instance:    binread.Uint16(data, 0) >> 4,
		isContainer: data[0]&0xF == containerVersion || recordType == pptBinaryTagDataBlob,
		data:        data[pptRecordHeaderBytes:end],
	}
}

func (r pptRecord) iterateChildren() iter.Seq[pptRecord] {
	return func(yield func(pptRecord) bool) {
		for rest := r.data; r.isContainer && len(rest) >= pptRecordHeaderBytes; {
			child := parsePPTRecord(rest)
			if !yield(child) {
				return
			}
			rest = rest[pptRecordHeaderBytes+len(child.data):]
		}
	}
}

// findChild returns the first child of type recordType, or the zero record.
func (r pptRecord) findChild(recordType int) pptRecord {
	for child := range r.iterateChildren() {
		if child.recordType == recordType {
			return child
		}
	}
	return pptRecord{}
}

// readPersistObjects returns the current version of each persist object by ID, and the document container.
// Each save appends to the stream, so a sequential scan would also find deleted slides.
func readPersistObjects(
	stream []byte, lastEditOffset int, password string,
) (objects map[int]pptRecord, root pptRecord, err error) {
	const encryptedUserEditBytes = 32
	offsetsByID, err := readPersistDirectory(stream, lastEditOffset)
	if err != nil {
		return nil, pptRecord{}, err
	}
	userEdit := parsePPTRecord(stream[lastEditOffset:]).data
	if len(userEdit) >= encryptedUserEditBytes {
		if err := decryptPersistObjects(stream, offsetsByID, binread.Uint32(userEdit, 28), password); err != nil {
			return nil, pptRecord{}, err
		}
	}
	objects = map[int]pptRecord{}
	for id, offset := range offsetsByID {
		if offset+pptRecordHeaderBytes <= len(stream) {
			objects[id] = parsePPTRecord(stream[offset:])
		}
	}
	rootID := binread.Uint32(userEdit, 16)
	if !objects[rootID].isContainer {
		return nil, pptRecord{}, fmt.Errorf("the DocumentContainer record with persist ID %d is missing", rootID)
	}
	return objects, objects[rootID], nil
}

// readPersistDirectory follows the UserEditAtom chain backwards, and returns the newest offset of each persist ID.
func readPersistDirectory(stream []byte, lastEditOffset int) (map[int]int, error) {
	offsetsByID := map[int]int{}
	for editOffset := lastEditOffset; editOffset != 0; {
		userEdit := parsePPTRecord(stream[editOffset:]).data
		for directory := parsePPTRecord(stream[binread.Uint32(userEdit, 12):]).data; len(directory) > 0; {
			firstID := binread.Uint32(directory, 0) & 0xFFFFF
			idCount := binread.Uint32(directory, 0) >> 20
			for i := range idCount {
				if _, hasNewer := offsetsByID[firstID+i]; !hasNewer {
					offsetsByID[firstID+i] = binread.Uint32(directory, 4+4*i)
				}
			}
			directory = directory[4+4*idCount:]
		}
		previousOffset := binread.Uint32(userEdit, 8)
		if previousOffset >= editOffset {
			return nil, fmt.Errorf("UserEditAtom.offsetLastEdit must be less than %d, got %d", editOffset, previousOffset)
		}
		editOffset = previousOffset
	}
	return offsetsByID, nil
}

// decryptPersistObjects decrypts each object in stream in place. It removes
// sessionID, the ID of the encryption header, from offsetsByID.
func decryptPersistObjects(stream []byte, offsetsByID map[int]int, sessionID int, password string) error {
	decrypter, err := newRC4Cipher(parsePPTRecord(stream[offsetsByID[sessionID]:]).data, password)
	if err != nil {
		return err
	}
	delete(offsetsByID, sessionID)
	for id, offset := range offsetsByID {
		header := slices.Clone(stream[offset : offset+pptRecordHeaderBytes])
		decrypter.decryptBlock(id, header)
		decrypter.decryptBlock(id, stream[offset:offset+pptRecordHeaderBytes+binread.Uint32(header, 4)])
	}
	return nil
}
