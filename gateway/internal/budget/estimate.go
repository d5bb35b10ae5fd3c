package budget

// DownloadBytes is the memory of a reader of a stored file.
const DownloadBytes = 4 << 20

const (
	// maxEscapeRatio is the size of an escaped control character in JSON.
	maxEscapeRatio = 6
	// fileEntryBytes is the size of a typical entry in a response's list of files, decoded and encoded.
	fileEntryBytes = 200
	// The number of copies that exist at once, by operation.
	decodingCopies   = 5
	conversionCopies = 4
	sendingCopies    = 3
)

// EstimateDecoding returns the temporary memory that validating and decoding size bytes of JSON takes.
func EstimateDecoding(size int64) int64 { return decodingCopies * size }

// EstimateConversion returns the temporary memory that converting readBytes of a result to an output takes.
func EstimateConversion(readBytes, maxOutputBytes int64) int64 {
	return conversionCopies * (readBytes + min(maxEscapeRatio*readBytes, maxOutputBytes))
}

// EstimateResponse returns the memory that a response holds while it is sent with inlineFileBytes of its files.
func EstimateResponse(readBytes, maxOutputBytes int64, fileCount int, inlineFileBytes int64) int64 {
	outputBytes := min(maxEscapeRatio*readBytes, maxOutputBytes)
	return sendingCopies*(outputBytes+inlineFileBytes) + int64(fileCount)*fileEntryBytes
}
