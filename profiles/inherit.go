package profiles

import (
	"cmp"
	"maps"
	"slices"
)

// inheritFields returns p with its unset fields copied from parent. Env, Limits, Python.Preload
// and Python.OnImport are merged; any other field that p sets overrides the parent's.
func inheritFields(p Profile, parent *Profile) Profile {
	if p.Name == parent.Name { // A profile that replaces its parent keeps the same aliases and detection.
		p.Aliases = inheritList(p.Aliases, parent.Aliases)
		p.Detect = cmp.Or(p.Detect, parent.Detect)
		p.Extends = parent.Extends
	}
	if p.Image == "" { // Digest and Context are specific to an image, so they are inherited only with Image.
		p.Image = parent.Image
		p.Context = parent.Context
		p.Digest = cmp.Or(p.Digest, parent.Digest)
	}
	p.Description = cmp.Or(p.Description, parent.Description)
	p.Runtime = cmp.Or(p.Runtime, parent.Runtime)
	p.Entry = cmp.Or(p.Entry, parent.Entry)
	p.Main = cmp.Or(p.Main, parent.Main)
	p.NonCode = cmp.Or(p.NonCode, parent.NonCode)
	p.OutOfMemory = cmp.Or(p.OutOfMemory, parent.OutOfMemory)
	p.Test = cmp.Or(p.Test, parent.Test)
	p.UnixNewlines = p.UnixNewlines || parent.UnixNewlines
	p.Tools = inheritList(p.Tools, parent.Tools)
	p.Extensions = inheritList(p.Extensions, parent.Extensions)
	p.Companions = inheritList(p.Companions, parent.Companions)
	p.Interpreters = inheritList(p.Interpreters, parent.Interpreters)
	p.Syscalls = inheritList(p.Syscalls, parent.Syscalls)
	p.Limits = p.Limits.WithDefaults(parent.Limits)

	env := map[string]string{}
	maps.Copy(env, parent.Env)
	maps.Copy(env, p.Env)
	p.Env = env
	return inheritCommands(p, parent)
}

// inheritCommands inherits Run and Build. It inherits Waiting, Python and Flush, which
// are specific to those commands, only if p overrides neither command.
func inheritCommands(p Profile, parent *Profile) Profile {
	if p.Run == nil && (p.Build == nil || p.Build.Command == nil) {
		p.Flush = p.Flush || parent.Flush
		if p.Waiting == nil {
			p.Waiting = parent.Waiting
			p.Python = inheritPython(p.Python, parent.Python)
		}
	}
	p.Run = inheritList(p.Run, parent.Run)
	if p.Build != nil && parent.Build != nil {
		p.Build = &Build{
			Command: inheritList(p.Build.Command, parent.Build.Command),
			Limits:  p.Build.Limits.WithDefaults(parent.Build.Limits),
		}
	}
	p.Build = cmp.Or(p.Build, parent.Build)
	return p
}

func inheritPython(child, parent *Python) *Python {
	if child == nil || parent == nil {
		return cmp.Or(child, parent)
	}
	merged := &Python{Preload: slices.Clone(parent.Preload), Template: child.Template}
	for _, module := range child.Preload {
		if !slices.Contains(merged.Preload, module) {
			merged.Preload = append(merged.Preload, module)
		}
	}
	merged.OnImport = map[string][]string{}
	maps.Copy(merged.OnImport, parent.OnImport)
	maps.Copy(merged.OnImport, child.OnImport)
	// An empty list removes the parent's entry.
	maps.DeleteFunc(merged.OnImport, func(_ string, modules []string) bool { return len(modules) == 0 })
	if len(merged.OnImport) == 0 {
		merged.OnImport = nil
	}
	return merged
}

// inheritList returns child unless it is nil. An explicit empty list overrides parent.
func inheritList(child, parent []string) []string {
	if child != nil {
		return child
	}
	return parent
}
