package profiles

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/seccomp/allowlist"
)

// baseGroup is the syscall group that every program requires to start.
const baseGroup = "base"

// stringFormat is a regular expression that a field must match, with its description for error messages.
type stringFormat struct{ pattern, description string }

var (
	nameFormat      = stringFormat{`^[a-z0-9][a-z0-9_-]{0,63}$`, "up to 64 lower-case letters, digits, - and _"}
	aliasFormat     = stringFormat{`^[a-z0-9][a-z0-9+#_-]*$`, "lower-case letters, digits, +, #, - and _"}
	digestFormat    = stringFormat{`^(sha256:[0-9a-f]{64})?$`, "sha256: followed by 64 hexadecimal digits"}
	extensionFormat = stringFormat{`^\.[a-z0-9+_-]+$`, `a dot followed by lower-case letters, such as ".py"`}
	toolFormat      = stringFormat{`^\w[\w.-]*$`, "an executable name with no directory"}
	variableFormat  = stringFormat{`^[A-Za-z_]\w*$`, "an environment variable name"}
	moduleFormat    = stringFormat{`^[A-Za-z_]\w*(\.\w+)*$`, `an importable module name, such as "scipy.stats"`}
	importKeyFormat = stringFormat{
		`^(\.[A-Za-z_]\w*|[A-Za-z_]\w*(\.\w+)*)$`,
		`an importable module name, such as "scipy.stats", or a dot and one attribute name, such as ".plot"`,
	}
)

// placeholderPattern matches "{name}" and the shell syntax "${name}".
const placeholderPattern = `\$?\{[a-z_]+\}`

// regexpCache maps a pattern to its *regexp.Regexp.
var regexpCache sync.Map

// compileCached compiles pattern on first use. It panics if pattern is invalid.
func compileCached(pattern string) *regexp.Regexp {
	cached, found := regexpCache.Load(pattern)
	if !found {
		cached, _ = regexpCache.LoadOrStore(pattern, regexp.MustCompile(pattern))
	}
	compiled, _ := cached.(*regexp.Regexp)
	return compiled
}

// validator collects every error in a profile, so that a single startup reports all of them.
type validator struct {
	doc  *document
	errs []error
}

// validateProfile validates p, which is doc after inheritance. Errors refer to lines of doc.
func validateProfile(doc *document, p *Profile) error {
	v := &validator{doc: doc}
	v.validateNames(p)
	v.validateImage(p)
	v.validateCommands(p)
	v.validateLimits(p)
	v.validateSyscalls(p)
	return errors.Join(v.errs...)
}

func (v *validator) addErrorf(field, format string, args ...any) {
	v.errs = append(v.errs, v.doc.file.FieldErrorf(field, format, args...))
}

func (v *validator) validateFormat(field, value string, format stringFormat) {
	if !compileCached(format.pattern).MatchString(value) {
		v.addErrorf(field, "%q must be %s", value, format.description)
	}
}

func (v *validator) validateElements(field string, values []string, format stringFormat) {
	for i, value := range values {
		v.validateFormat(formatElementPath(field, i), value, format)
	}
}

func (v *validator) validateNames(p *Profile) {
	v.validateFormat("name", p.Name, nameFormat)
	v.validateElements("aliases", p.Aliases, aliasFormat)
	v.validateElements("extensions", p.Extensions, extensionFormat)
	v.validateElements("companions", p.Companions, extensionFormat)
	v.validateElements("tools", p.Tools, toolFormat)
	if err := job.ValidatePath(p.Entry); p.Entry != "" && err != nil {
		v.addErrorf("entry", "%q %v", p.Entry, err)
	}
	v.validateRegexp("main", p.Main)
	v.validateRegexp("non_code", p.NonCode)
	v.validateRegexp("detect", p.Detect)
	v.validateRegexp("out_of_memory", p.OutOfMemory)
}

func (v *validator) validateRegexp(field, pattern string) {
	if _, err := regexp.Compile(pattern); err != nil {
		v.addErrorf(field, "%v", err)
	}
}

func (v *validator) validateImage(p *Profile) {
	if p.Image == "" {
		v.addErrorf("image", "is required unless context or extends is set")
	}
	v.validateFormat("digest", p.Digest, digestFormat)
	if p.Context != "" {
		if _, err := os.Stat(filepath.Join(p.Context, "Dockerfile")); err != nil {
			v.addErrorf("context", "must be a directory that contains a Dockerfile: %v", err)
		}
	}
}

func (v *validator) validateCommands(p *Profile) {
	v.validateCommand("run", p.Run, commandPlaceholders)
	if p.Build != nil {
		v.validateCommand("build.command", p.Build.Command, commandPlaceholders)
	}
	if p.Test != nil {
		v.validateCommand("test.run", p.Test.Run, commandPlaceholders)
		if p.Test.Build != nil {
			v.validateCommand("test.build", p.Test.Build, commandPlaceholders)
		}
	}
	if p.Waiting != nil {
		v.validateCommand("waiting", p.Waiting, nil)
	}
	for _, name := range slices.Sorted(maps.Keys(p.Env)) {
		v.validateFormat("env."+name, name, variableFormat)
		v.validateTemplate("env."+name, p.Env[name], limitPlaceholders)
	}
	if p.Python == nil {
		return
	}
	if p.Build != nil || p.Waiting != nil || len(p.Run) != 2 || p.Run[1] != entryPlaceholder {
		v.addErrorf("python", `requires run to be [INTERPRETER, "{entry}"], and build and waiting to be unset`)
	}
	if v.doc.Python != nil {
		v.validatePythonModules(v.doc.Python)
	}
}

func (v *validator) validatePythonModules(python *Python) {
	v.validateElements("python.preload", python.Preload, moduleFormat)
	for _, key := range slices.Sorted(maps.Keys(python.OnImport)) {
		field := "python.on_import." + key
		if strings.Contains(key, ".") {
			field = "python.on_import.'" + key + "'"
		}
		v.validateFormat(field, key, importKeyFormat)
		v.validateElements(field, python.OnImport[key], moduleFormat)
		if python.OnImport[key] == nil {
			v.addErrorf(field, "must list the modules to preload, such as [%s], or be [] to remove an inherited entry", key)
		}
	}
}

func (v *validator) validateCommand(field string, argv, allowedPlaceholders []string) {
	if len(argv) == 0 || argv[0] == "" {
		v.addErrorf(field, `is required, as an argument list such as [ruby, "{entry}"]`)
	}
	for i, arg := range argv {
		argField := formatElementPath(field, i)
		v.validateTemplate(argField, arg, allowedPlaceholders)
		for _, placeholder := range listPlaceholders {
			if arg != placeholder && strings.Contains(arg, placeholder) {
				v.addErrorf(argField, "%s must be a separate argument, got %q", placeholder, arg)
			}
		}
		if strings.Contains(arg, entryPlaceholder) && strings.Contains(arg, " ") {
			v.addErrorf(argField, `%[1]s must not be in an argument that contains a space, got %[2]q; `+
				`use "$1" in the shell command and pass %[1]s as a later argument`, entryPlaceholder, arg)
		}
	}
}

// validateTemplate checks an argument or an environment value, which may contain allowedPlaceholders.
func (v *validator) validateTemplate(field, template string, allowedPlaceholders []string) {
	if strings.ContainsRune(template, 0) {
		v.addErrorf(field, "contains a NUL byte")
	}
	for _, placeholder := range compileCached(placeholderPattern).FindAllString(template, -1) {
		switch {
		case placeholder[0] == '$': // ${name} is a shell variable, not a placeholder.
		case slices.Contains(allowedPlaceholders, placeholder):
		case allowedPlaceholders == nil:
			v.addErrorf(field, "cannot use %s, because the command starts before a job is assigned", placeholder)
		default:
			suggestion := formatSuggestion(placeholder, allowedPlaceholders)
			v.addErrorf(field, "unknown placeholder %s; %s", placeholder, suggestion)
		}
	}
}

func (v *validator) validateLimits(p *Profile) {
	if err := p.Limits.CheckAllSet(); err != nil {
		v.addErrorf("limits", "%v; set it, or extend a profile that sets it", err)
	}
	for _, entry := range v.doc.listLimitEntries() {
		if value, err := strconv.ParseFloat(entry.Text, 64); err == nil && value == 0 {
			v.addErrorf(entry.Field, "must not be zero: a limit cannot be disabled; omit it to inherit its value")
		}
	}
	errs := []error{p.Limits.Validate("limits")}
	if p.Build != nil {
		errs = append(errs, p.Build.Limits.Validate("build.limits"))
	}
	for _, err := range errs {
		if invalidErr, ok := errors.AsType[*job.InvalidError](err); ok {
			v.addErrorf(invalidErr.Field, "%s", invalidErr.Reason)
		}
	}
}

func (v *validator) validateSyscalls(p *Profile) {
	knownGroups := allowlist.ListGroups()
	for i, group := range p.Syscalls {
		if !slices.Contains(knownGroups, group) {
			suggestion := formatSuggestion(group, knownGroups)
			v.addErrorf(formatElementPath("syscalls", i), "unknown group %q; %s", group, suggestion)
		}
	}
	if !slices.Contains(p.Syscalls, baseGroup) {
		v.addErrorf("syscalls", "must list every group that the profile needs, including %q", baseGroup)
	}
}
