package profiles

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/glovebox/glovebox/job"
)

// maxEditDistance is the largest Levenshtein distance at which a name is suggested.
const maxEditDistance = 2

// Set is the collection of profiles available to a worker or a caller. It is safe for
// concurrent use. Callers must not modify it or its profiles.
type Set struct {
	byName map[string]*Profile
}

// All returns the profiles, sorted by name.
func (s *Set) All() []*Profile {
	return slices.SortedFunc(maps.Values(s.byName), func(a, b *Profile) int { return strings.Compare(a.Name, b.Name) })
}

// Get returns the profile with the given name or alias, ignoring case. The error is a *job.InvalidError.
func (s *Set) Get(name string) (*Profile, error) {
	normalizedName := strings.ToLower(strings.TrimSpace(name))
	if p, found := s.byName[normalizedName]; found {
		return p, nil
	}
	var names, aliases []string
	for _, p := range s.All() {
		if slices.Contains(p.Aliases, normalizedName) {
			return p, nil
		}
		names = append(names, p.Name)
		aliases = append(aliases, p.Aliases...)
	}
	suggestion := formatSuggestion(normalizedName, names, aliases...)
	return nil, job.Invalidf("profile", "unknown profile %.80q; %s", name, suggestion)
}

// formatSuggestion returns a hint with the name or alias nearest to input by edit
// distance. If none is near enough, the hint lists names.
func formatSuggestion(input string, names []string, aliases ...string) string {
	nearest := ""
	minDistance := min(maxEditDistance, len(input)/3) + 1
	if len(input) <= job.MaxIDBytes {
		for _, candidate := range slices.Concat(names, aliases) {
			if distance := levenshtein.ComputeDistance(input, candidate); distance < minDistance {
				nearest = candidate
				minDistance = distance
			}
		}
	}
	if nearest == "" {
		return "choose from " + strings.Join(names, ", ")
	}
	return fmt.Sprintf("did you mean %q?", nearest)
}
