package profiles

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"github.com/glovebox/glovebox/job"
)

// DetectProfile selects a profile by the extension of name or, if none matches, by the
// shebang line of source. The error is a *job.InvalidError.
func (s *Set) DetectProfile(name string, source []byte) (*Profile, error) {
	source = convertToUTF8(source)
	extension := getExtension(name)
	candidates := s.filterProfiles(func(p *Profile) bool { return slices.Contains(p.Extensions, extension) })
	if candidates == nil {
		interpreter := parseShebang(source)
		candidates = s.filterProfiles(func(p *Profile) bool { return slices.Contains(p.Interpreters, interpreter) })
	}
	if candidates == nil {
		var names []string
		for _, p := range s.filterProfiles(func(p *Profile) bool { return p.Extensions != nil }) {
			names = append(names, p.Name)
		}
		return nil, job.Invalidf("profile",
			"cannot detect the language of %.80q from its extension or #! line; choose from %s",
			name, strings.Join(names, ", "))
	}
	// A descendant includes everything in its parent, so it takes precedence if both Detect patterns match.
	slices.SortStableFunc(candidates, func(a, b *Profile) int { return s.computeRank(a) - s.computeRank(b) })
	for _, p := range slices.Backward(candidates) {
		if p.Detect != "" && compileCached(p.Detect).Match(source) {
			return p, nil
		}
	}
	return candidates[0], nil
}

func (s *Set) filterProfiles(predicate func(*Profile) bool) []*Profile {
	var matches []*Profile
	for _, p := range s.All() {
		if predicate(p) {
			matches = append(matches, p)
		}
	}
	return matches
}

// computeRank returns a sort key that orders a profile after its ancestors, and an
// operator-defined profile after every built-in one.
func (s *Set) computeRank(p *Profile) int {
	rank := 0
	if Builtin().byName[p.Name] == nil {
		rank = len(s.byName)
	}
	for range s.byName {
		parent, err := s.Get(p.Extends)
		if err != nil {
			break
		}
		p = parent
		rank++
	}
	return rank
}

// parseShebang returns the interpreter in the "#!" line of source, without its directory or version suffix.
func parseShebang(source []byte) string {
	line, _, _ := bytes.Cut(source, []byte("\n"))
	line, found := bytes.CutPrefix(line, []byte("#!"))
	if !found {
		return ""
	}
	for arg := range strings.FieldsSeq(string(line)) {
		if program := path.Base(arg); program != "env" && arg[0] != '-' && !strings.Contains(arg, "=") {
			return strings.TrimRight(program, "0123456789.")
		}
	}
	return ""
}
