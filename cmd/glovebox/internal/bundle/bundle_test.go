package bundle_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/glovebox/glovebox/cmd/glovebox/internal/bundle"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/profiles"
)

// fileTree maps a path to its content. The content "->TARGET" denotes a symbolic link.
type fileTree map[string]string

// createWorkingDirectory changes to a new temporary directory that contains files.
func createWorkingDirectory(t *testing.T, files fileTree) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, content := range files {
		testutil.RequireNoError(t, os.MkdirAll(filepath.Dir(name), 0o777))
		if target, isLink := strings.CutPrefix(content, "->"); isLink {
			testutil.RequireNoError(t, os.Symlink(target, name))
		} else {
			testutil.RequireNoError(t, os.WriteFile(name, []byte(content), 0o666))
		}
	}
}

func TestAddProgram_SelectsProfileEntryAndFiles(t *testing.T) {
	const cMain = "int main(void) {}\n"
	for name, test := range map[string]struct {
		files    fileTree
		program  bundle.Program
		expected string // "profile entry [files]"
	}{
		"unimported siblings are excluded": {
			fileTree{"a.py": "# settings from home\nsettings = 1", "settings.py": "", "home/b.py": "", "a.csv": ""},
			bundle.Program{Path: "a.py"}, "python a.py [a.py]",
		},
		"transitive imports": {
			fileTree{
				"d/a.py": "\ufeffimport b, os\r\n", "d/b.py": "def f():\n  from pkg.m import x",
				"d/pkg/m.py": "import pandas", "d/pkg/key.pem": "", "d/c.py": "",
			},
			bundle.Program{Path: "d/a.py"}, "python-data a.py [a.py b.py pkg/m.py]",
		},
		"node": {
			fileTree{"a.js": "const {\n x } = require('./my-util')", "my-util.js": "", "b.js": ""},
			bundle.Program{Path: "a.js"}, "node a.js [a.js my-util.js]",
		},
		"c includes the source of a header unless it defines main": {
			fileTree{
				"a.c": "#include \"u.h\"\n#include \"b.h\"\n#include <math.h>\n" + cMain,
				"u.h": "", "u.c": "", "b.h": "", "b.c": cMain, "math.c": "",
			},
			bundle.Program{Path: "a.c"}, "c a.c [a.c b.h u.c u.h]",
		},
		"main in a comment": {
			fileTree{"a.c": "#include \"u.h\"\n" + cMain, "u.h": "", "u.c": "/*\n" + cMain + "*/"},
			bundle.Program{Path: "a.c"}, "c a.c [a.c u.c u.h]",
		},
		"java": {
			fileTree{"A.java": "class A { B b; }", "B.java": "", "C.java": ""},
			bundle.Program{Path: "A.java"}, "java A.java [A.java B.java]",
		},
		"bash": {
			fileTree{"a.sh": ". ./lib.sh", "lib.sh": "", "b.sh": ""},
			bundle.Program{Path: "a.sh"}, "bash a.sh [a.sh lib.sh]",
		},
		"rust": {
			fileTree{"a.rs": "pub mod u;", "u.rs": "", "b.rs": ""},
			bundle.Program{Path: "a.rs"}, "rust a.rs [a.rs u.rs]",
		},
		"imported symlink out of the directory": {
			fileTree{"d/a.py": "import b, c", "d/b.py": "->../secret", "d/c": "->..", "secret": "", "other.py": ""},
			bundle.Program{Path: "d/a.py"}, "python a.py [a.py]",
		},
		"shebang": {
			fileTree{"tool": "#!/usr/bin/env python3\n"},
			bundle.Program{Path: "tool"}, "python tool [tool]",
		},
		"invalid file name": {
			fileTree{"a\\b\xff.py": ""},
			bundle.Program{Path: "a\\b\xff.py"}, "python main.py [main.py]",
		},
		"stdin": {
			nil,
			bundle.Program{Path: "-", Stdin: strings.NewReader("1"), Profile: "py"}, "py main.py [main.py]",
		},
		"remote profile": {
			fileTree{"a.rb": ""},
			bundle.Program{Path: "a.rb", Profile: "ruby"}, "ruby a.rb [a.rb]",
		},
		"directory": {
			fileTree{
				"p/main.py": "", "p/run.sh": "", "p/web/a.js": "", "p/in": "->main.py", "p/out": "->../secret",
				"secret": "", "p/.env": "", "p/.git/config": "", "p/venv/pyvenv.cfg": "",
				"p/__pycache__/a.pyc": "", "p/results/old.png": "", "p/cases.json": "", "p/link": "->cases.json",
			},
			bundle.Program{Path: "p/"}, "python  [in main.py run.sh web/a.js]",
		},
		"directory with one language": {
			fileTree{"src/app.go": "", "b.sh": ""},
			bundle.Program{Path: "."}, "go  [b.sh src/app.go]",
		},
		"entry relative to the current directory": {
			fileTree{"p/a.py": "", "p/b.js": ""},
			bundle.Program{Path: "p", Entry: "p/b.js"}, "node b.js [a.py b.js]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			createWorkingDirectory(t, test.files)
			b := bundle.Bundle{ExcludedPaths: []string{"p/results", "p/cases.json"}}
			j, err := b.AddProgram(test.program, profiles.Builtin())
			testutil.RequireNoError(t, err)
			fileNames := strings.Join(slices.Sorted(maps.Keys(j.Files)), " ")
			testutil.AssertEqual(t, j.Profile+" "+j.Entry+" ["+fileNames+"]", test.expected)
		})
	}
}

func TestAddProgram_RejectsInvalidProgram(t *testing.T) {
	for name, test := range map[string]struct {
		files         fileTree
		path          string
		expectedError string
	}{
		"two languages":    {fileTree{"a.py": "", "b.js": ""}, ".", "programs in node and python"},
		"empty directory":  {nil, ".", "has no files"},
		"unknown language": {fileTree{"a.txt": ""}, "a.txt", "--profile"},
		"missing file":     {nil, "a.py", "cannot read a.py: no such file"},
	} {
		t.Run(name, func(t *testing.T) {
			createWorkingDirectory(t, test.files)
			var b bundle.Bundle
			_, err := b.AddProgram(bundle.Program{Path: test.path}, profiles.Builtin())
			testutil.AssertErrorContains(t, err, test.expectedError)
		})
	}
}

func TestReadChecker_KeepsFilesOutOfProgram(t *testing.T) {
	createWorkingDirectory(t, fileTree{"check.cpp": `#include "testlib.h"`, "testlib.h": "", "check.txt": ""})
	var b bundle.Bundle
	checker := testutil.Must(b.ReadChecker(bundle.Program{Path: "check.cpp"}, profiles.Builtin()))
	testutil.AssertEqual(t, checker.Profile+" "+checker.Entry, "cpp check.cpp")
	testutil.AssertEqual(t, slices.Sorted(maps.Keys(checker.Files)), []string{"check.cpp", "testlib.h"})
	testutil.AssertEqual(t, len(b.Files), 0)

	_, err := b.ReadChecker(bundle.Program{Path: "check.txt"}, profiles.Builtin())
	testutil.AssertErrorContains(t, err, "cannot detect the language", "--checker-profile")
}

func TestParseFileArgument_ReturnsNameInJob(t *testing.T) {
	createWorkingDirectory(t, fileTree{"a=b.csv": ""})
	for value, expected := range map[string]string{
		"sales.csv":                 "sales.csv",
		"./data/a.csv":              "data/a.csv",
		"src/a.csv":                 "a.csv",
		"src/data/":                 "data",
		"../a.csv":                  "a.csv",
		"/elsewhere/a.csv":          "a.csv",
		"in/x.csv=/elsewhere/a.csv": "in/x.csv",
		"a=b.csv":                   "a=b.csv",
	} {
		if actual, _ := bundle.ParseFileArgument(value, "src"); actual != expected {
			t.Errorf("--file %s: expected name %q, got %q", value, expected, actual)
		}
	}
}

func TestAddPath_RejectsNameConflictAndOversizedInput(t *testing.T) {
	createWorkingDirectory(t, fileTree{"one": "1", "two": "2", "oversized": ""})
	testutil.RequireNoError(t, os.Truncate("oversized", int64(job.MaxInputBytes)))
	var b bundle.Bundle
	testutil.RequireNoError(t, b.AddPath("name", "one"))
	testutil.RequireNoError(t, b.AddPath("name", "one")) // Identical content is not a conflict.
	testutil.AssertErrorContains(t, b.AddPath("name", "two"), "already named")
	testutil.AssertErrorContains(t, b.AddPath("name", "oversized"), "exceeds the limit of 256MiB")
}
