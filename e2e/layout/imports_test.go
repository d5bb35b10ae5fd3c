package layout

import (
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/glovebox/glovebox/internal/testutil"
)

const (
	module       = "github.com/glovebox/glovebox/"
	dockerClient = "github.com/moby/moby"
	natsServer   = "github.com/nats-io/nats-server"
	natsClient   = "github.com/nats-io/nats.go"
	libseccomp   = "github.com/seccomp/libseccomp-golang"
)

// layers lists the top-level directories. A package may import its own layer and those after it.
var layers = [][]string{
	{"e2e", "bench"},
	{"cmd"},
	{"gateway"},
	{"worker"},
	{"runner"},
	{"guest"},
	{"parser"},
	{"attachment", "queue"},
	{"images", "profiles", "seccomp"},
	{"internal"},
	{"job"},
}

// containerSide is the code that runs in a container. All other code runs on the host.
var containerSide = []string{"guest", "parser", "cmd/glovebox-guest", "cmd/glovebox-parse"}

// goPackage describes a package outside the standard library. Paths in this module start with "./".
type goPackage struct {
	path          string
	inModule      bool
	usesCgo       bool
	imports, deps []string
}

var listPackagesOnce = sync.OnceValue(func() (packages []goPackage) {
	const format = `{{if not .Standard}}{{.ImportPath}}|{{len .CgoFiles}}|{{join .Imports " "}}|{{join .Deps " "}}{{end}}`
	cmd := exec.Command("go", "list", "-deps", "-f", format, module+"...")
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED=1", "GOOS=linux")
	for line := range strings.Lines(string(testutil.Must(cmd.Output()))) {
		// The "./" prefix distinguishes this module's internal packages from the standard library's.
		fields := strings.Split(strings.ReplaceAll(line, module, "./"), "|")
		packages = append(packages, goPackage{
			path: fields[0], inModule: strings.HasPrefix(fields[0], "./"), usesCgo: fields[1] != "0",
			imports: strings.Fields(fields[2]), deps: strings.Fields(fields[3]),
		})
	}
	return packages
})

func isUnder(path, prefix string) bool { return strings.HasPrefix(path+"/", prefix+"/") }

func isContainerSide(path string) bool {
	return slices.ContainsFunc(containerSide, func(directory string) bool { return isUnder(path, "./"+directory) })
}

// findLayer returns the index in layers of a package of this module, or -1.
func findLayer(path string) int {
	directory := strings.Split(path, "/")[1]
	return slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, directory) })
}

// findPackage stops the test if there is no such package, because a rule about it could not fail.
func findPackage(t *testing.T, path string) goPackage {
	t.Helper()
	index := slices.IndexFunc(listPackagesOnce(), func(p goPackage) bool { return p.path == path })
	if index < 0 {
		t.Fatalf("expected package %s in the build, got none", path)
	}
	return listPackagesOnce()[index]
}

func TestImports_FollowLayers(t *testing.T) {
	for _, p := range listPackagesOnce() {
		if !p.inModule {
			continue
		}
		if findLayer(p.path) < 0 {
			t.Errorf("%s is in no layer; add its directory to layers and to docs/design.md", p.path)
		}
		for _, imported := range p.imports {
			if strings.HasPrefix(imported, "./") && findLayer(imported) < findLayer(p.path) {
				t.Errorf("%s imports %s, which is in a higher layer", p.path, imported)
			}
		}
	}
}

func TestImports_HostExcludesContainerSide(t *testing.T) {
	for _, directory := range containerSide {
		findPackage(t, "./"+directory)
	}
	for _, p := range listPackagesOnce() {
		if index := slices.IndexFunc(p.deps, isContainerSide); index >= 0 && !isContainerSide(p.path) {
			t.Errorf("host package %s depends on %s, which runs in the container", p.path, p.deps[index])
		}
	}
}

func TestImports_ExcludeForbiddenDependencies(t *testing.T) {
	serverOnly := []string{dockerClient, natsServer, libseccomp, "./runner", "./worker"}
	hostOnly := append([]string{natsClient, "./profiles", "./images"}, serverOnly...)
	for path, forbidden := range map[string][]string{
		"./job":                append([]string{"./internal"}, hostOnly...),
		"./job/untrusted":      hostOnly,
		"./queue":              serverOnly,
		"./attachment":         serverOnly,
		"./gateway":            serverOnly,
		"./gateway/configfile": serverOnly,
		"./gateway/httpapi":    serverOnly,
		"./gateway/mcpapi":     serverOnly,
		"./gateway/sandbox":    serverOnly,
		"./runner":             {natsClient, natsServer, "./queue"},
		"./cmd/glovebox-guest": append([]string{"./parser"}, hostOnly...),
		"./cmd/glovebox-parse": append([]string{"./guest"}, hostOnly...),
	} {
		deps := findPackage(t, path).deps
		for _, prefix := range forbidden {
			// Control: a prefix that matches no package would never fail.
			if !slices.ContainsFunc(listPackagesOnce(), func(p goPackage) bool { return isUnder(p.path, prefix) }) {
				t.Errorf("expected a package under %s in the build, got none", prefix)
			}
			if index := slices.IndexFunc(deps, func(dep string) bool { return isUnder(dep, prefix) }); index >= 0 {
				t.Errorf("%s depends on %s", path, deps[index])
			}
		}
	}
}

// With the rules above, this means that clients and container programs compile no cgo.
func TestImports_OnlyLibseccompUsesCgo(t *testing.T) {
	var actual []string
	for _, p := range listPackagesOnce() {
		if p.usesCgo {
			actual = append(actual, p.path)
		}
	}
	testutil.AssertEqual(t, actual, []string{libseccomp})
}
