package yamlfile_test

import (
	"errors"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/internal/yamlfile"
	"github.com/glovebox/glovebox/job"
)

type testConfig struct {
	Name   yamlfile.Scalar   `yaml:"name"`
	Tags   []yamlfile.Scalar `yaml:"tags"`
	Limits job.Limits        `yaml:"limits"`
}

func decodeConfig(text string) (testConfig, error) {
	var config testConfig
	file, err := yamlfile.Parse("test.yaml", []byte(text))
	if err != nil {
		return config, err
	}
	err = file.Decode(&config)
	return config, err
}

func parseFile(t *testing.T, text string) *yamlfile.File {
	t.Helper()
	file, err := yamlfile.Parse("test.yaml", []byte(text))
	testutil.RequireNoError(t, err)
	return file
}

func TestDecode_EncodingsAndNewlinesKeepLineNumbers(t *testing.T) {
	const text = "# Comment.\nname: &anchor é # Comment.\n\ntags:\n  - 'a: b'\n  - 5\nlimits: {memory: 1g}\n"
	crlfText := strings.ReplaceAll(text, "\n", "\r\n")
	encodeUTF16 := func(endianness unicode.Endianness) string {
		return testutil.Must(unicode.UTF16(endianness, unicode.UseBOM).NewEncoder().String(crlfText))
	}
	expected := testConfig{
		Name:   yamlfile.Scalar{Text: "é", Line: 2},
		Tags:   []yamlfile.Scalar{{Text: "a: b", Line: 5}, {Text: "5", Line: 6}},
		Limits: job.Limits{Memory: job.GiB},
	}
	for name, input := range map[string]string{
		"LF":                      text,
		"CRLF":                    crlfText,
		"CR":                      strings.ReplaceAll(text, "\n", "\r"),
		"UTF-8 BOM":               "\uFEFF" + text,
		"UTF-16LE":                encodeUTF16(unicode.LittleEndian),
		"UTF-16BE":                encodeUTF16(unicode.BigEndian),
		"empty trailing document": text + "---\n# Comment.\n",
	} {
		t.Run(name, func(t *testing.T) {
			actual, err := decodeConfig(input)
			testutil.RequireNoError(t, err)
			testutil.AssertEqual(t, actual, expected)
		})
	}
}

func TestDecode_EmptyFileSetsNoField(t *testing.T) {
	for _, text := range []string{"", "# Comment.\n", "---\n"} {
		testutil.AssertEqual(t, parseFile(t, text).DocumentCount(), 0)
		testutil.AssertEqual(t, parseFile(t, text).HasField("name"), false)
		config, err := decodeConfig(text)
		testutil.RequireNoError(t, err)
		testutil.AssertEqual(t, config.Name.IsSet(), false)
	}
}

func TestDecode_ErrorHasFileAndLine(t *testing.T) {
	for text, expected := range map[string]string{
		"tags:\n\t- a":              "test.yaml:2: ",
		"name: a\nnick: b":          `test.yaml:2: unknown field "nick"`,
		"name: a\r\n\r\nname: b":    `test.yaml:3: mapping key "name" already defined`,
		"name: a\n---\nname: b":     "test.yaml:3: a second YAML document",
		"nick: a\n---\nname: b":     `test.yaml:1: unknown field "nick"`,
		"\nname: {a: b}":            "test.yaml:2: expected a scalar, got a mapping",
		"\nname: [a]":               "test.yaml:2: expected a plain or quoted scalar, got node type Sequence",
		"\nname: |\n  a":            "test.yaml:2: expected a plain or quoted scalar, got node type Literal",
		"limits:\n  memory: plenty": `test.yaml: "plenty" is not a size`,
	} {
		_, err := decodeConfig(text)
		if _, ok := errors.AsType[*yamlfile.Error](err); !ok || !strings.HasPrefix(err.Error(), expected) {
			t.Errorf("%q: expected an *Error starting with %q, got %v", text, expected, err)
		}
	}
}

func TestFieldErrorf_UsesLineOfFieldOrLine1(t *testing.T) {
	file := parseFile(t, "\ntags:\n  - a\n  - b\nlimits:\n  pids: 1\n")
	for field, expectedLine := range map[string]int{
		"tags[1]": 4, "limits.pids": 6, "tags[2]": 1, "limits.memory": 1, "malformed[": 1,
	} {
		expected := &yamlfile.Error{File: "test.yaml", Line: expectedLine, Reason: field + ": invalid value 7"}
		testutil.AssertEqual[error](t, file.FieldErrorf(field, "invalid value %d", 7), expected)
		testutil.AssertEqual(t, file.HasField(field), expectedLine != 1)
	}
}

func TestListEntries_DecodesEachEntrySeparately(t *testing.T) {
	file := parseFile(t, "name: a\nlimits:\n  pids: 3\n  memory: plenty\n")
	testutil.AssertEqual(t, len(file.ListEntries("name")), 0)
	entries := file.ListEntries("limits")
	testutil.RequireEqual(t, len(entries), 2)
	testutil.AssertEqual(t, entries[1].Field, "limits.memory")
	testutil.AssertEqual(t, entries[1].Text, "plenty")

	var limits job.Limits
	testutil.RequireNoError(t, entries[0].Decode(&limits))
	testutil.AssertEqual(t, limits, job.Limits{Pids: 3})
	testutil.AssertErrorContains(t, entries[1].Decode(&limits), "is not a size")
}
