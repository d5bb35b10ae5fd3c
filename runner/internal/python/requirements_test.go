package python

import (
	"strings"
	"testing"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/profiles"
)

var testProfile = &profiles.Profile{
	Extensions: []string{".py"},
	Test:       &profiles.Test{Run: []string{"python3", "run_tests.py"}},
	Python: &profiles.Python{
		Preload: []string{"json", "xml.dom"},
		OnImport: map[string][]string{
			"a": {"a", "json"}, "b": {"b"}, "c.sub": {"c.sub"}, "d": {"z", "a", "d"}, "pytest": {"pytest"},
			".plot": {"chart"},
		},
	},
}

func findSourceRequirements(source string) Requirements {
	return FindRequirements(profiles.Plan{Profile: testProfile, Files: job.Files{"main.py": job.Bytes(source)}}, false)
}

func TestFindRequirements_MatchesImports(t *testing.T) {
	for _, test := range []struct{ source, expectedLikely, expectedCertain string }{
		{"print(1)", "", ""},
		{"import d, b", "b z a d", "b z a d"},
		{"import os, a as b, c.sub.leaf as leaf", "a c.sub", "a c.sub"},
		{"import assets, aa, ab.a, c, c.subway", "", ""},
		{"from a.deep import b", "a", "a"},
		{"from a import *", "a", "a"},
		{"from c import (  # Comment, with )\n    other as x,\n    sub,\n)", "c.sub", "c.sub"},
		{"from c import(sub)", "c.sub", "c.sub"},
		{"from c \\\n import other, \\\r\n  sub", "c.sub", "c.sub"},
		{"from . import a\nfrom .b import x\nfrom ..c import sub", "", ""},
		{"\ufeffimport a\r\nimport b\r\n", "a b", "a b"},
		{"x = 1\rimport a # Comment\rimport b", "a b", "a b"},
		{"x = 1; import a ;import b", "a b", "a b"},
		{"def f():\n\timport a; import d\nimport b", "a b z d", "b"},
		{"try: import a\nexcept ImportError: from b import x", "a b", ""},
		{"importlib.import_module('a.x'); __import__(\n\"b\")", "a b", ""},
		{"pytest.importorskip('a'); import_module(b)", "a", ""},
		{`exec("import a")`, "a", ""},
		{"import c\nc.sub.call(); b.method()", "c.sub", ""},
		{"# import a\nx = 1  # ; import b\nreimport = a\nyield from b", "", ""},
		{"df.plot.bar()", "chart", ""},
		{"f(x).plot()", "chart", ""},
		{"plot(); plot.x; df.plotter; import x.plot", "", ""},
		{"from", "", ""},
		{"from a import (", "a", "a"},
	} {
		actual := findSourceRequirements(test.source)
		testutil.AssertEqual(t,
			[]string{test.source, strings.Join(actual.Likely, " "), strings.Join(actual.Certain, " ")},
			[]string{test.source, test.expectedLikely, test.expectedCertain})
	}
}

func TestFindRequirements_ScansOnlySourcesAndTestCommand(t *testing.T) {
	plan := profiles.Plan{Profile: testProfile, Files: job.Files{
		"main.py": job.Bytes("import xml"), "lib/util.py": job.Bytes("import a"), "notes.txt": job.Bytes("import b"),
		"c.py": job.Bytes("import c.sub, d"), "d/__init__.py": nil,
	}}
	actual := FindRequirements(plan, true)
	testutil.AssertEqual(t, actual.Likely, Modules{"a", "pytest"})
	testutil.AssertEqual(t, actual.Mentioned, Modules{"xml.dom"})
	testutil.AssertEqual(t, findTestModule([]string{"python3", "-m", "unittest"}), "unittest")
}

func TestFindRequirements_AddressSpaceLimitForbidsPreload(t *testing.T) {
	actual := findSourceRequirements("import a, json; setrlimit(RLIMIT_AS, limit)")
	testutil.AssertEqual(t, actual, Requirements{ForbidsPreload: true})
}

// A quadratic scan of one of these sources would exceed the timeout of go test.
func TestFindRequirements_RepetitiveSourceIsLinear(t *testing.T) {
	for _, unit := range []string{"x.", "from x import (", "import x,", " ", "\\\n", "__import__(", "#", ";", "from "} {
		source := "from " + strings.Repeat(unit, maxSourceBytes/len(unit)/4) + " import " +
			strings.Repeat("x,", maxSourceBytes/4) + "\n\nx\nimport b"
		testutil.AssertEqual(t, findSourceRequirements(source).Likely, Modules{"b"})
	}
}

func FuzzScanImports(f *testing.F) {
	f.Add([]byte("from a import (b as c,\n d) # x\nimport e; __import__('f')"))
	f.Fuzz(func(t *testing.T, source []byte) {
		original := string(source)
		scanImports(source, func(name []byte, _ referenceKind) {
			if len(name) == 0 || len(name) > maxNameBytes {
				t.Errorf("expected a name of 1 to %d bytes, got %q", maxNameBytes, name)
			}
		})
		testutil.AssertEqual(t, string(source), original)
	})
}
