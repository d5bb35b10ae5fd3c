package bundle

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/glovebox/glovebox/job"
)

const inputExtension = ".in"

var expectedExtensions = []string{".out", ".ans"}

// ReadCases reads the cases in a directory of NAME.in and NAME.out or NAME.ans files, or in a
// JSON file. In a directory, each input must have an expected output unless hasChecker is true.
func (b *Bundle) ReadCases(sourcePath string, hasChecker bool) (cases []job.Case, err error) {
	if isDirectory(sourcePath) {
		cases, err = b.readCaseDirectory(sourcePath, hasChecker)
	} else {
		var content []byte
		if content, err = b.ReadFile(sourcePath); err != nil {
			return nil, err
		}
		cases, err = decodeCases(normalizeText(content))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", sourcePath, err)
	}
	return cases, nil
}

// normalizeText removes a byte order mark, decodes UTF-16 if the mark indicates it, and converts
// CRLF to LF. Content that is not text is returned unchanged.
func normalizeText(content []byte) []byte {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	if err != nil || !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		return content
	}
	return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
}

// decodeCases decodes a JSON array of cases, or a sequence of case objects such as JSON Lines.
func decodeCases(text []byte) ([]job.Case, error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text))
	var values [][]byte
	for len(values) <= job.MaxCases {
		value, err := decoder.ReadValue()
		if errors.Is(err, io.EOF) {
			break
		}
		if syntaxErr, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			lineNumber := bytes.Count(text[:min(int(syntaxErr.ByteOffset), len(text))], []byte("\n")) + 1
			return nil, fmt.Errorf("line %d is not valid JSON: %w; expected an array of cases, or one case per line",
				lineNumber, syntaxErr.Err)
		}
		if err != nil {
			return nil, err
		}
		values = append(values, value.Clone())
	}
	array := bytes.Join(values, []byte(","))
	if len(values) != 1 || array[0] != '[' {
		array = slices.Concat([]byte("["), array, []byte("]"))
	}
	j, err := job.DecodeUnvalidated(slices.Concat([]byte(`{"cases":`), array, []byte("}")))
	if err == nil && len(j.Cases) == 0 {
		return nil, errors.New("the file has no cases")
	}
	return j.Cases, err
}

func (b *Bundle) readCaseDirectory(directory string, hasChecker bool) ([]job.Case, error) {
	caseBundle := &Bundle{inputSize: b.inputSize}
	err := caseBundle.addDirectory(".", directory, func(name string) bool {
		extension := strings.ToLower(path.Ext(name))
		return extension == inputExtension || slices.Contains(expectedExtensions, extension)
	})
	if err != nil {
		return nil, err
	}
	if len(caseBundle.Warnings) > 0 { // A skipped case could turn a wrong solution into a passing one.
		return nil, errors.New(caseBundle.Warnings[0])
	}
	b.inputSize = caseBundle.inputSize
	return pairCaseFiles(caseBundle.Files, hasChecker)
}

// pairCaseFiles returns one case for each file name without its extension, in natural order.
func pairCaseFiles(files job.Files, hasChecker bool) ([]job.Case, error) {
	casesByName := map[string]job.Case{}
	for _, fileName := range slices.Sorted(maps.Keys(files)) {
		name := strings.TrimSuffix(fileName, path.Ext(fileName))
		c := casesByName[name]
		c.Name = name
		content := append(job.Bytes{}, normalizeText(files[fileName])...) // A nil Stdin would inherit the job's.
		switch isInput := strings.EqualFold(path.Ext(fileName), inputExtension); {
		case isInput && c.Stdin == nil:
			c.Stdin = content
		case !isInput && c.Expected == nil:
			c.Expected = &content
		default:
			return nil, fmt.Errorf("%q duplicates another file of case %q; remove one", fileName, name)
		}
		casesByName[name] = c
	}
	if len(casesByName) == 0 {
		return nil, errors.New("the directory has no cases; expected NAME.in files, each with NAME.out or NAME.ans")
	}
	cases := slices.SortedFunc(maps.Values(casesByName), func(a, b job.Case) int {
		return cmp.Or(cmp.Compare(padNumbers(a.Name), padNumbers(b.Name)), cmp.Compare(a.Name, b.Name))
	})
	for _, c := range cases {
		if c.Stdin == nil {
			return nil, fmt.Errorf("case %q has an expected output but no .in file", c.Name)
		}
		if c.Expected == nil && !hasChecker {
			return nil, fmt.Errorf("case %q has an input but no .out or .ans file", c.Name)
		}
	}
	return cases, nil
}

var numberPattern = regexp.MustCompile(`[0-9]+`)

// padNumbers pads each number in name with zeros, so that "2" sorts before "10".
func padNumbers(name string) string {
	return numberPattern.ReplaceAllStringFunc(name, func(digits string) string { return fmt.Sprintf("%020s", digits) })
}
