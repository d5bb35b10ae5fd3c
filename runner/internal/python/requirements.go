package python

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/glovebox/glovebox/profiles"
)

const (
	// maxSourceBytes is the size above which a file is taken for data, and only its start is scanned.
	maxSourceBytes = 1 << 20
	// maxScannedBytes bounds the scan of all of a program's sources.
	maxScannedBytes = 4 << 20
)

// Modules is a set of module names, in the order in which to import them.
type Modules []string

// Union returns m, followed by the modules of other that m lacks.
func (m Modules) Union(other Modules) Modules {
	union := slices.Clip(m)
	for _, module := range other {
		if !slices.Contains(union, module) {
			union = append(union, module)
		}
	}
	return union
}

// Difference returns the modules of m that are not in other.
func (m Modules) Difference(other Modules) Modules {
	return slices.DeleteFunc(slices.Clone(m), func(module string) bool { return slices.Contains(other, module) })
}

// OmitWarmUps returns m without the glovebox_* modules, which only a template imports.
func (m Modules) OmitWarmUps() Modules {
	return slices.DeleteFunc(slices.Clone(m), func(module string) bool { return strings.HasPrefix(module, "glovebox_") })
}

// CountShared returns the number of modules that are in both m and other.
func (m Modules) CountShared(other Modules) int {
	count := 0
	for _, module := range other {
		if slices.Contains(m, module) {
			count++
		}
	}
	return count
}

// ContainsAll reports whether m is a superset of other.
func (m Modules) ContainsAll(other Modules) bool { return m.CountShared(other) == len(other) }

// String returns the same text for equal sets.
func (m Modules) String() string { return strings.Join(slices.Sorted(slices.Values(m)), ",") }

// Requirements are the modules that a program would benefit from having preloaded. They are a guess.
type Requirements struct {
	// Likely is the union of the on_import entries that the program's imports match, without the profile's preload.
	Likely Modules
	// Certain is the part of Likely that comes from top-level import statements.
	Certain Modules
	// Mentioned is the part of the profile's preload that the program names.
	Mentioned Modules
	// ForbidsPreload is true if the program sets a limit that preloaded modules would count against.
	// The other fields are then empty.
	ForbidsPreload bool
}

// FindRequirements scans the sources of plan. If isTest, the profile's test command runs them.
func FindRequirements(plan profiles.Plan, isTest bool) Requirements {
	settings := plan.Profile.Python
	if settings == nil {
		return Requirements{}
	}
	matcher := keyMatcher{entries: settings.OnImport, kindByKey: map[string]referenceKind{}}
	if isTest {
		matcher.matchName([]byte(findTestModule(plan.Profile.Test.Run)), topLevelImport)
	}
	unmentioned := slices.Clone(settings.Preload)
	remainingBytes := maxScannedBytes
	for _, name := range slices.Sorted(maps.Keys(plan.Files)) {
		content := plan.Files[name]
		if len(content) <= maxSourceBytes && limitsAddressSpace(content) {
			return Requirements{ForbidsPreload: true}
		}
		if !plan.IsSource(name) {
			continue
		}
		content = content[:min(len(content), maxSourceBytes, remainingBytes)]
		remainingBytes -= len(content)
		scanImports(content, matcher.matchName)
		unmentioned = slices.DeleteFunc(unmentioned, func(module string) bool {
			packageName, _, _ := strings.Cut(module, ".")
			return bytes.Contains(content, []byte(packageName))
		})
	}
	maps.DeleteFunc(matcher.kindByKey, func(key string, _ referenceKind) bool { return hasOwnPackage(plan, key) })
	return Requirements{
		Likely:    matcher.listModules(attributeAccess).Difference(settings.Preload),
		Certain:   matcher.listModules(topLevelImport).Difference(settings.Preload),
		Mentioned: Modules(settings.Preload).Difference(unmentioned),
	}
}

// hasOwnPackage reports whether one of the program's files replaces the top-level package of module.
func hasOwnPackage(plan profiles.Plan, module string) bool {
	packageName, _, _ := strings.Cut(module, ".")
	_, hasModule := plan.Files[packageName+".py"]
	_, hasPackage := plan.Files[packageName+"/__init__.py"]
	return hasModule || hasPackage
}

func limitsAddressSpace(content []byte) bool {
	return bytes.Contains(content, []byte("RLIMIT_AS")) || bytes.Contains(content, []byte("RLIMIT_DATA"))
}

// findTestModule returns the module after -m in command. Without one, the test runner is taken to be pytest.
func findTestModule(command []string) string {
	if index := slices.Index(command, "-m"); index >= 0 && index+1 < len(command) {
		return command[index+1]
	}
	return "pytest"
}

// keyMatcher collects the on_import keys that a program's references match.
type keyMatcher struct {
	entries map[string][]string
	// kindByKey has the most certain kind of reference to each matched key.
	kindByKey map[string]referenceKind
}

// matchName matches name and each of its parent packages. Each attribute in it also matches a key such as ".plot".
func (m keyMatcher) matchName(name []byte, kind referenceKind) {
	for len(name) > 0 {
		dotIndex := bytes.LastIndexByte(name, '.')
		if kind != attributeAccess {
			m.matchKey(name, kind)
		} else if dotIndex >= 0 { // The part before the first dot is more likely a variable than a module.
			m.matchKey(name, kind)
			m.matchKey(name[dotIndex:], kind)
		}
		name = name[:max(dotIndex, 0)]
	}
}

func (m keyMatcher) matchKey(key []byte, kind referenceKind) {
	if _, isKey := m.entries[string(key)]; !isKey {
		return
	}
	if previousKind, found := m.kindByKey[string(key)]; !found || kind < previousKind {
		m.kindByKey[string(key)] = kind
	}
}

// listModules returns the union, in key order, of the entries that were matched with at most maxKind.
func (m keyMatcher) listModules(maxKind referenceKind) Modules {
	var modules Modules
	for _, key := range slices.Sorted(maps.Keys(m.kindByKey)) {
		if m.kindByKey[key] <= maxKind {
			modules = modules.Union(m.entries[key])
		}
	}
	return modules
}
