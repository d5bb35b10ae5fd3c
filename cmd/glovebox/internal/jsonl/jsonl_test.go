package jsonl_test

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"

	"github.com/glovebox/glovebox/cmd/glovebox/internal/jsonl"
	"github.com/glovebox/glovebox/internal/testutil"
)

// readAllLines returns each line of input as "number:text".
func readAllLines(t *testing.T, input string, maxLineBytes int) []string {
	t.Helper()
	var lines []string
	reader := jsonl.NewReader(iotest.OneByteReader(strings.NewReader(input)), maxLineBytes)
	for {
		line, err := reader.ReadLine()
		if errors.Is(err, io.EOF) {
			return lines
		}
		testutil.RequireNoError(t, err)
		lines = append(lines, fmt.Sprintf("%d:%s", line.Number, line.Text))
	}
}

func TestReadLine_AcceptsEachEncodingAndLineEnding(t *testing.T) {
	const plainUTF8 = "\"é\"\n\n\"😀\"\n"
	inputs := map[string]string{
		"UTF-8":                  plainUTF8,
		"byte order mark":        "\ufeff" + plainUTF8,
		"CRLF, no final newline": "\"é\"\r\n \t\r\n\"😀\"",
		"concatenated files":     "\ufeff\"é\"\n\n\ufeff\"😀\"\n\n",
	}
	byteOrders := map[string]unicode.Endianness{"UTF-16LE": unicode.LittleEndian, "UTF-16BE": unicode.BigEndian}
	for name, byteOrder := range byteOrders {
		inputs[name] = testutil.Must(unicode.UTF16(byteOrder, unicode.UseBOM).NewEncoder().String(plainUTF8))
	}
	for name, input := range inputs {
		t.Run(name, func(t *testing.T) {
			testutil.AssertEqual(t, readAllLines(t, input, 100), []string{`1:"é"`, `3:"😀"`})
		})
	}
}

func TestReadLine_PreservesInvalidUTF8(t *testing.T) {
	for _, byteOrderMark := range []string{"", "\ufeff"} {
		testutil.AssertEqual(t, readAllLines(t, byteOrderMark+"caf\xe9\n", 100), []string{"1:caf\xe9"})
	}
}

func TestReadLine_OversizedLineDoesNotAffectOtherLines(t *testing.T) {
	longestLine := strings.Repeat("a", 9999)
	input := longestLine + "\n" + longestLine + "b\nc\n" + longestLine + longestLine
	testutil.AssertEqual(t, readAllLines(t, input, 10_000), []string{"1:" + longestLine, "2:", "3:c", "4:"})
}

func TestReadLine_LongLineIsCopiedTwice(t *testing.T) {
	line := strings.Repeat("0123456", 1<<20)
	reader := jsonl.NewReader(strings.NewReader(line+"\n"+line+"x\nlast"), len(line)+1)
	var first jsonl.Line
	testutil.AssertCopyCount(t, len(line), 2, func() { first = testutil.Must(reader.ReadLine()) })
	testutil.AssertEqual(t, string(first.Text) == line, true)
	testutil.AssertEqual(t, testutil.Must(reader.ReadLine()), jsonl.Line{Number: 2})
	testutil.AssertEqual(t, testutil.Must(reader.ReadLine()), jsonl.Line{Number: 3, Text: []byte("last")})
}
