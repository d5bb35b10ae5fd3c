package profiles

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/glovebox/glovebox/internal/protocol"
	"github.com/glovebox/glovebox/job"
)

const (
	entryPlaceholder      = "{entry}"
	sourcesPlaceholder    = "{sources}"
	buildArgsPlaceholder  = "{build_args}"
	cpusPlaceholder       = "{cpus}"
	memoryPlaceholder     = "{memory_mib}"
	heapPlaceholder       = "{heap_mib}"
	stackPlaceholder      = "{stack_kib}"
	stackBytesPlaceholder = "{stack_bytes}"

	// heapPercent is the share of the memory that remains after the input files which heapPlaceholder offers.
	heapPercent = 90
	minHeap     = 8 * job.MiB
)

var (
	limitPlaceholders = []string{
		cpusPlaceholder, memoryPlaceholder, heapPlaceholder, stackPlaceholder, stackBytesPlaceholder,
	}
	// listPlaceholders expand to any number of arguments.
	listPlaceholders    = []string{sourcesPlaceholder, buildArgsPlaceholder}
	commandPlaceholders = slices.Concat([]string{entryPlaceholder}, listPlaceholders, limitPlaceholders)
)

// newReplacer substitutes the placeholders that expand to one value. It makes a single
// pass, so a placeholder inside a file name is not expanded.
func (p Plan) newReplacer(limits job.Limits) *strings.Replacer {
	heap := max((limits.Memory-p.InputSize)*heapPercent/100, minHeap)
	return strings.NewReplacer(
		entryPlaceholder, escapePathArgument(p.entry),
		cpusPlaceholder, strconv.Itoa(int(math.Ceil(limits.CPUs))),
		memoryPlaceholder, strconv.FormatInt(int64(limits.Memory/job.MiB), 10),
		heapPlaceholder, strconv.FormatInt(int64(heap/job.MiB), 10),
		stackPlaceholder, strconv.FormatInt(int64(limits.Stack/job.KiB), 10),
		stackBytesPlaceholder, strconv.FormatInt(int64(limits.Stack), 10),
	)
}

// ExpandRunCommand returns the command of a run under limits, without the job's arguments.
func (p Plan) ExpandRunCommand(limits job.Limits) []string {
	return p.expandCommand(p.runTemplate, limits)
}

// ExpandEnvironment returns the complete environment of a step under limits. Nothing is inherited from the worker.
func (p Plan) ExpandEnvironment(limits job.Limits) []string {
	variables := map[string]string{
		"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": protocol.TempDir, "USER": "sandbox",
		"LANG": "C.UTF-8", "TZ": "UTC",
	}
	maps.Copy(variables, p.Profile.Env)
	replacer := p.newReplacer(limits)
	env := make([]string, 0, len(variables))
	for name, value := range variables {
		if strings.Contains(value, "{") {
			value = replacer.Replace(value)
		}
		env = append(env, name+"="+value)
	}
	slices.Sort(env)
	return env
}

// ExpandEnvironment returns the environment of a process that starts before its job is known.
func (p *Profile) ExpandEnvironment(limits job.Limits) []string {
	return Plan{Profile: p}.ExpandEnvironment(limits)
}

func (p Plan) expandCommand(template []string, limits job.Limits) []string {
	replacer := p.newReplacer(limits)
	var argv []string
	for _, arg := range template {
		switch {
		case arg == sourcesPlaceholder:
			for _, name := range p.listSources() {
				argv = append(argv, escapePathArgument(name))
			}
		case arg == buildArgsPlaceholder:
			argv = append(argv, p.buildArgs...)
		case arg == entryPlaceholder && p.entry == "": // A test job without an entry runs every test.
		default:
			argv = append(argv, replacer.Replace(arg))
		}
	}
	return argv
}

// listSources returns the entry, followed by the other source files. If the entry defines
// main, it omits other files that also define main. Without an entry it returns every source file.
func (p Plan) listSources() []string {
	profile := p.Profile
	otherSources := filterNames(p.Files, func(name string) bool { return name != p.entry && profile.isSource(name) })
	if p.entry == "" {
		return otherSources
	}
	if len(otherSources) == 0 {
		return []string{p.entry}
	}
	if entryDepth, found := profile.findMain(p.Files[p.entry]); found {
		otherSources = slices.DeleteFunc(otherSources, func(name string) bool {
			// A main that is nested deeper than the entry's is a member of a class or namespace.
			depth, found := profile.findMain(p.Files[name])
			return found && depth <= entryDepth
		})
	}
	return append([]string{p.entry}, otherSources...)
}

// escapePathArgument prepends "./" to a name that a command would parse as an option or a response file.
func escapePathArgument(name string) string {
	if strings.IndexAny(name, "-+@") == 0 {
		return "./" + name
	}
	return name
}
