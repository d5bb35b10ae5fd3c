package profiles

import (
	"fmt"
	"maps"
	"os"
	"path"
	"slices"

	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/job/pathset"
)

// Plan is an admitted job: the files to write, the commands to run, and the limits to apply.
type Plan struct {
	Profile *Profile
	// Files are the job's files, with the encoding and newlines of source files normalized.
	Files job.Files
	// InputSize is the memory and disk space that Files occupy in a container.
	InputSize job.Size
	// Build is the build command, or nil if there is no build step.
	Build []string
	// Limits and BuildLimits have every field set.
	Limits, BuildLimits job.Limits
	// Checker is the plan of the job's checker, or nil.
	Checker *Plan

	// entry is empty only for a test job that sets none.
	entry                  string
	runTemplate, buildArgs []string
}

// AdmitJob validates a job against its profile and returns its Plan. It does not modify
// the job. The error is a *job.InvalidError.
func (s *Set) AdmitJob(validated job.Validated) (Plan, error) {
	j := validated.Job()
	plan, err := s.planProgram(j)
	if err != nil || j.Checker == nil {
		return plan, err
	}
	checker, err := s.planProgram(job.Job{Profile: j.Checker.Profile, Entry: j.Checker.Entry, Files: j.Checker.Files})
	if err != nil {
		return Plan{}, job.PrefixField("checker.", err)
	}
	plan.Checker = &checker
	return plan, nil
}

func (s *Set) planProgram(j job.Job) (Plan, error) {
	p, err := s.Get(j.Profile)
	if err != nil {
		return Plan{}, err
	}
	if err := p.checkJobLimits(j); err != nil {
		return Plan{}, err
	}
	plan := Plan{
		Profile: p, Files: p.normalizeSources(j.Files), Limits: j.Limits.WithDefaults(p.Limits), BuildLimits: p.Limits,
		entry: j.Entry, buildArgs: j.BuildArgs,
	}
	var buildTemplate []string
	if buildTemplate, plan.runTemplate, err = p.selectCommands(j); err != nil {
		return Plan{}, err
	}
	if plan.entry == "" && !j.Test {
		if plan.entry, err = p.findEntry(plan.Files); err != nil {
			return Plan{}, err
		}
	}
	if plan.entry != "" && p.Extensions != nil { // If the profile has no source extensions, the entry is a data file.
		plan.Files[plan.entry] = p.normalizeSource(j.Files[plan.entry])
	}
	for _, content := range plan.Files {
		plan.InputSize += ComputeAllocatedSize(content)
	}
	if err := plan.checkCapacity(); err != nil {
		return Plan{}, err
	}
	if p.Build != nil {
		plan.BuildLimits = p.Build.Limits.WithDefaults(p.Limits)
	}
	plan.Build = plan.expandCommand(buildTemplate, plan.BuildLimits)
	return plan, nil
}

// selectCommands returns the unexpanded commands of j. build is nil if there is no build step.
func (p *Profile) selectCommands(j job.Job) (build, run []string, err error) {
	switch {
	case j.Test && p.Test == nil:
		return nil, nil, job.Invalidf("test", "profile %s has no test runner", p.Name)
	case j.Test:
		build, run = p.Test.Build, p.Test.Run
	case p.Build != nil:
		build, run = p.Build.Command, p.Run
	default:
		run = p.Run
	}
	if len(j.BuildArgs) > 0 && !slices.Contains(slices.Concat(build, run), buildArgsPlaceholder) {
		return nil, nil, job.Invalidf("build_args", "profile %s has no command that takes %s", p.Name, buildArgsPlaceholder)
	}
	return build, run, nil
}

// IsSource reports whether the file name is the program's entry or has one of its profile's extensions.
func (p Plan) IsSource(name string) bool { return name == p.entry || p.Profile.isSource(name) }

// DefinesMain reports whether source, in any accepted encoding, defines the program's entry point.
func (p *Profile) DefinesMain(source []byte) bool { return p.hasMain(p.normalizeSource(source)) }

// ReportsOutOfMemory reports whether the end of stderr matches p.OutOfMemory.
func (p *Profile) ReportsOutOfMemory(stderr []byte) bool {
	const maxSearchedBytes = 128 << 10
	return p.OutOfMemory != "" && compileCached(p.OutOfMemory).Match(stderr[max(len(stderr)-maxSearchedBytes, 0):])
}

// checkJobLimits rejects a limit of j, or of one of its cases, that exceeds the profile's.
func (p *Profile) checkJobLimits(j job.Job) error {
	for i, c := range j.Cases {
		if err := c.Limits.CheckMaximums(formatElementPath("cases", i)+".limits", p.Limits); err != nil {
			return err
		}
	}
	return j.Limits.CheckMaximums("limits", p.Limits)
}

// normalizeSources returns a copy of files in which source and companion files are normalized.
func (p *Profile) normalizeSources(files job.Files) job.Files {
	normalized := maps.Clone(files)
	for name, content := range files {
		if p.isSource(name) || slices.Contains(p.Companions, getExtension(name)) {
			normalized[name] = p.normalizeSource(content)
		}
	}
	return normalized
}

// findEntry returns p.Entry if files contains it. Otherwise it tries predicates in
// order, until one matches exactly one file.
func (p *Profile) findEntry(files job.Files) (string, error) {
	if _, found := files[p.Entry]; found {
		return p.Entry, nil
	}
	for _, predicate := range []func(name string) bool{
		func(string) bool { return true },
		p.isSource,
		func(name string) bool { return p.isSource(name) && path.Base(name) == p.Entry },
		func(name string) bool { return p.isSource(name) && p.hasMain(files[name]) },
		// NonCode may have hidden the only main, such as one in a conditional block.
		func(name string) bool {
			return p.isSource(name) && p.Main != "" && compileCached(p.Main).Match(files[name])
		},
	} {
		if names := filterNames(files, predicate); len(names) == 1 {
			return names[0], nil
		}
	}
	if p.Entry == "" {
		return "", job.Invalidf("entry", "is required when a %s job has more than one file, got %d", p.Name, len(files))
	}
	candidates := "no other source file"
	if sources := filterNames(files, p.isSource); sources != nil {
		candidates = fmt.Sprintf("%d source files, such as %.80q", len(sources), sources[0])
	}
	return "", job.Invalidf("entry",
		"cannot determine the file to run: the job has no %s and %s; set the entry explicitly", p.Entry, candidates)
}

// filterNames returns the paths in files that satisfy predicate, in sorted order.
func filterNames(files job.Files, predicate func(name string) bool) []string {
	var names []string
	for name := range files {
		if predicate(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// ComputeAllocatedSize returns the space that a file with content occupies in a tmpfs, which allocates whole pages.
func ComputeAllocatedSize(content []byte) job.Size {
	pageSize := os.Getpagesize()
	return job.Size((len(content) + pageSize - 1) / pageSize * pageSize)
}

// checkCapacity rejects files that would exceed the disk, memory or inodes limit when written to /work.
func (p Plan) checkCapacity() error {
	limits := p.Limits
	var paths pathset.Set
	for _, name := range slices.Sorted(maps.Keys(p.Files)) {
		paths.Add(name)
	}
	switch inodeCount := int64(len(p.Files) + paths.CountDirectories() + 1); { // /work takes one inode too.
	case p.InputSize > limits.Disk:
		return job.Invalidf("files", "allocated size %v is above the disk limit of %v", p.InputSize, limits.Disk)
	case p.InputSize > limits.Memory:
		return job.Invalidf("files",
			"allocated size %v is above the memory limit of %v, which includes files", p.InputSize, limits.Memory)
	case inodeCount > limits.Inodes:
		return job.Invalidf("files",
			"%d files and directories exceed the inodes limit of %d", inodeCount, limits.Inodes)
	}
	return nil
}
