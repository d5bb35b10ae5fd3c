package rtf

// initialDictionary is the initial content of the decompression window ([MS-OXRTFCP] 2.1.2.1).
const initialDictionary = `{\rtf1\ansi\mac\deff0\deftab720{\fonttbl;}{\f0\fnil \froman \fswiss \fmodern \fscript ` +
	`\fdecor MS Sans SerifSymbolArialTimes New RomanCourier{\colortbl\red0\green0\blue0` +
	"\r\n" + `\par \pard\plain\f0\fs20\b\i\u\tab\tx`

// Decompress returns the RTF in a PidTagRtfCompressed value ([MS-OXRTFCP]). Malformed data causes a panic.
func Decompress(data []byte) []byte {
	const headerBytes, windowBytes = 16, 4096
	if compressionType := string(data[8:12]); compressionType != "LZFu" {
		return data[headerBytes:]
	}
	output := []byte(initialDictionary)
	for input := data[headerBytes:]; len(input) > 0; {
		controlByte := input[0]
		input = input[1:]
		for bit := 0; bit < 8 && len(input) > 0; bit++ {
			if controlByte>>bit&1 == 0 {
				output = append(output, input[0])
				input = input[1:]
				continue
			}
			windowOffset := int(input[0])<<4 | int(input[1]>>4)
			length := int(input[1]&0xF) + 2
			input = input[2:]
			distance := (len(output) - windowOffset + windowBytes) % windowBytes
			if distance == 0 { // A reference to the write position terminates the stream.
				return output[len(initialDictionary):]
			}
			for range length {
				output = append(output, output[len(output)-distance])
			}
		}
	}
	return output[len(initialDictionary):]
}
