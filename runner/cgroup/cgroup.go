// Package cgroup creates and reads the cgroups of containers, on v1 and v2. It
// trusts the kernel, which supplies every value that it reads, so a job cannot
// falsify them.
package cgroup

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/opencontainers/cgroups"

	"github.com/glovebox/glovebox/runner/internal/kernelfile"
)

const (
	memoryController  = "memory"
	cpuController     = "cpu"
	cpuacctController = "cpuacct"
	pidsController    = "pids"

	unifiedMount = "/sys/fs/cgroup"
)

// Group maps each controller to a cgroup's directory. On v2 all controllers share one directory.
type Group map[string]string

// IsUnified reports whether the host uses cgroup v2.
func IsUnified() bool { return cgroups.IsCgroup2UnifiedMode() }

type hierarchy struct{ mountPoint, root string }

var findHierarchies = sync.OnceValues(func() (map[string]hierarchy, error) {
	hierarchies := map[string]hierarchy{}
	for _, controller := range []string{memoryController, cpuController, cpuacctController, pidsController} {
		if IsUnified() {
			hierarchies[controller] = hierarchy{unifiedMount, "/"}
			continue
		}
		mountPoint, root, err := cgroups.FindCgroupMountpointAndRoot("", controller)
		if err != nil {
			return nil, fmt.Errorf("the %s cgroup controller is not mounted: %w", controller, err)
		}
		hierarchies[controller] = hierarchy{mountPoint, root}
	}
	return hierarchies, nil
})

// FindByPID returns the cgroup of the process pid.
func FindByPID(pid int) (Group, error) {
	hierarchies, err := findHierarchies()
	if err != nil {
		return nil, err
	}
	text, err := kernelfile.ReadFile("/proc/" + strconv.Itoa(pid) + "/cgroup")
	if err != nil {
		return nil, err
	}
	group := Group{}
	for controller, h := range hierarchies {
		path := findPath(text, controller)
		// A path that starts with /.. is outside this process's cgroup namespace.
		relativePath, err := filepath.Rel(h.root, path)
		if err != nil || !filepath.IsLocal(relativePath) || !filepath.IsLocal("."+path) {
			return nil, fmt.Errorf("cgroup %q is not visible under %s", path, h.mountPoint)
		}
		group[controller] = filepath.Join(h.mountPoint, relativePath)
	}
	return group, nil
}

// findPath returns the path for controller in the content of /proc/PID/cgroup, or "".
func findPath(text, controller string) string {
	if IsUnified() {
		controller = ""
	}
	for line := range strings.Lines(text) { // Each is ID:CONTROLLER,...:PATH.
		_, rest, _ := strings.Cut(line, ":")
		controllers, path, _ := strings.Cut(rest, ":")
		for name := range strings.SplitSeq(controllers, ",") {
			if name == controller {
				return strings.TrimSuffix(path, "\n")
			}
		}
	}
	return ""
}

// JoinPath returns the cgroup at the relative path name in g. It does not need to exist.
func (g Group) JoinPath(name string) Group {
	child := Group{}
	for controller, dir := range g {
		child[controller] = filepath.Join(dir, name)
	}
	return child
}

// ListProcesses returns the PIDs of the processes in g.
func (g Group) ListProcesses() (pids []int, err error) {
	r := reader{group: g}
	for field := range strings.FieldsSeq(r.readText(pidsController, "cgroup.procs")) {
		pids = append(pids, int(r.parseInt(field)))
	}
	return pids, r.err
}

// listDirs returns the distinct directories of g.
func (g Group) listDirs() []string { return slices.Compact(slices.Sorted(maps.Values(g))) }
