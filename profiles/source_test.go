package profiles_test

import (
	"slices"
	"testing"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

func TestAdmitJob_OmitsOnlySourcesThatDefineMain(t *testing.T) {
	const (
		cMain  = "int main() { return 0; }\n"
		goMain = "func main() {}\n"
	)
	for _, test := range []struct {
		name, profile, source string
		expectedOmitted       bool
	}{
		{"definition", "c", cMain, true},
		{"implicit int", "c", "main()\n{\n}", true},
		{"K&R parameters", "c", "main(argc, argv)\nchar **argv;\n{}", true},
		{"indented", "c", "  void f() {}\n  " + cMain, true},
		{"after a declaration", "cpp", "using namespace std; signed main() {}", true},
		{"trailing return type", "cpp", "auto main() -> int {}", true},
		{"after a comment marker in a string", "c", `char *s = "/*";` + "\n" + cMain + "/* */", true},
		{"after a quote in a character", "c", `char c = '"'; ` + cMain + `char *s = "";`, true},
		{"after a brace in a character", "c", "char c = '{';\n" + cMain, true},
		{"between digit separators", "cpp", "int n = 1'000; int main() { return 1'0; }", true},
		{"between #if blocks", "c", "#ifdef A\n#endif\n" + cMain + "#if B\n#endif\n", true},
		{"block comment", "c", "/*\n" + cMain + "*/", false},
		{"continued line comment", "c", "// \\\r\n" + cMain, false},
		{"string", "c", `char *s = "\" int main() {}";`, false},
		{"raw string", "cpp", "auto s = R\"(\"\n" + cMain + ")\";", false},
		{"delimited raw string", "cpp", "auto s = u8R\"x()\"\n" + cMain + ")x\";", false},
		{"#if 0", "c", "#if 0\n" + cMain + "#endif\n", false},
		{"nested #ifdef", "c", "#ifdef TEST\n# if A\n#  if B\n#  endif\n# endif\n" + cMain + "#endif\n", false},
		{"declaration", "c", "int main(void);\n", false},
		{"call", "c", "void restart(void) {\nmain();\n}", false},
		{"member function", "cpp", "struct App {\n" + cMain + "};", false},
		{"namespace member", "cpp", "namespace app {\n" + cMain + "}", false},
		{"longer name", "c", "int domain() {}", false},
		{"definition", "go", "package main; " + goMain, true},
		{"after a backquote in a rune", "go", "const r = '`'\n" + goMain + "const s = ``", true},
		{"raw string", "go", "const s = `\n" + goMain + "`", false},
		{"block comment", "go", "/*\n" + goMain + "*/", false},
		{"method", "go", "func (a app) main() {}", false},
	} {
		t.Run(test.profile+"/"+test.name, func(t *testing.T) {
			entrySource := cMain
			if test.profile == "go" {
				entrySource = goMain
			}
			otherName := "other." + test.profile
			plan := admitJob(t, job.Job{
				Profile: test.profile, Files: newFiles("main."+test.profile, entrySource, otherName, test.source),
			})
			testutil.AssertEqual(t, !slices.Contains(plan.Build, otherName), test.expectedOmitted)
		})
	}
}

func TestAdmitJob_RustEntryIgnoresMainInNonCode(t *testing.T) {
	const entrySource = "fn f<'a>(_: &'a str) -> char { '\"' }\nfn main() { let _ = \"\"; }"
	for _, source := range []string{
		"/* /* */\nfn main() {}\n*/",
		"const S: &str = \"\\\"\nfn main() {}\";",
		"const S: &str = r#\"\"\nfn main() {}\"#;",
		"mod example {\n    fn main() {}\n}",
	} {
		plan := admitJob(t, job.Job{Profile: "rust", Files: newFiles("app.rs", entrySource, "other.rs", source)})
		testutil.AssertEqual(t, plan.Build, []string{"build-rust", "app.rs"})
	}
}

func TestExpandEnvironment_FollowsStackLimit(t *testing.T) {
	plan := admitJob(t, job.Job{Profile: "rust", Files: newFiles("main.rs", ""), Limits: job.Limits{Stack: job.MiB}})
	if env := plan.ExpandEnvironment(plan.Limits); !slices.Contains(env, "RUST_MIN_STACK=1048576") {
		t.Errorf("expected RUST_MIN_STACK=1048576, got %q", env)
	}
}
