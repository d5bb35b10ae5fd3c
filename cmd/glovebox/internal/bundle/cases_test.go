package bundle_test

import (
	"testing"

	"github.com/glovebox/glovebox/cmd/glovebox/internal/bundle"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

func newCase(name, stdin, expected string) job.Case {
	return job.Case{Name: name, Stdin: job.Bytes(stdin), Expected: new(job.Bytes(expected))}
}

func TestReadCases_JSONForms(t *testing.T) {
	const firstCase = `{"name": "a", "stdin": "", "expected": "1\r\n"}`
	for name, content := range map[string]string{
		"array":             "[\n" + firstCase + ",\n{}\n]\n",
		"lines":             firstCase + "\n\n{}",
		"with BOM and CRLF": "\ufeff" + firstCase + "\r\n{}\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			var b bundle.Bundle
			actual, err := b.ReadCases(testutil.WriteTempFile(t, "cases.json", content), false)
			testutil.RequireNoError(t, err)
			testutil.AssertEqual(t, actual, []job.Case{newCase("a", "", "1\r\n"), {}})
		})
	}
}

func TestReadCases_DirectoryIsNormalizedAndInNaturalOrder(t *testing.T) {
	createWorkingDirectory(t, fileTree{
		"10.in": "", "10.ans": "", "2.IN": "\ufeffa\r\n", "2.out": "\xff\xfeb\x00\r\x00\n\x00",
		"secret/größe 1.in": "\x00\r\n", "secret/größe 1.out": "\xff\r\n", "._2.in": "", "README.md": "",
	})
	var b bundle.Bundle
	actual, err := b.ReadCases(".", false)
	testutil.RequireNoError(t, err)
	testutil.AssertEqual(t, actual, []job.Case{
		newCase("2", "a\n", "b\n"), newCase("10", "", ""), newCase("secret/größe 1", "\x00\r\n", "\xff\r\n"),
	})
}

func TestReadCases_CheckerNeedsNoExpectedOutput(t *testing.T) {
	createWorkingDirectory(t, fileTree{"1.in": "a"})
	var b bundle.Bundle
	testutil.AssertEqual(t, testutil.Must(b.ReadCases(".", true)), []job.Case{{Name: "1", Stdin: job.Bytes("a")}})
}

func TestReadCases_RejectsInvalidCases(t *testing.T) {
	for expectedError, files := range map[string]fileTree{
		"line 2 is not valid JSON":        {"cases": "{}\n{'stdin': 1}"},
		"the file has no cases":           {"cases": "[]"},
		`cases[1]: unknown field "input"`: {"cases": `[{}, {"input": ""}]`},
		"the directory has no cases":      {"cases/input1.txt": ""},
		"no .out or .ans file":            {"cases/1.in": ""},
		"no .in file":                     {"cases/1.out": ""},
		`duplicates another file`:         {"cases/1.in": "", "cases/1.out": "", "cases/1.ans": ""},
		"not a regular file":              {"cases/1.in": "->../outside", "outside": ""},
		"no such file":                    nil,
	} {
		t.Run(expectedError, func(t *testing.T) {
			createWorkingDirectory(t, files)
			var b bundle.Bundle
			_, err := b.ReadCases("cases", false)
			testutil.AssertErrorContains(t, err, expectedError)
		})
	}
}
