package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/opencontainers/cgroups"
	"golang.org/x/sys/unix"
)

// workerLeaf is the cgroup of the worker process on v2, where a cgroup that enables
// controllers for its children cannot contain a process.
const workerLeaf = "glovebox-worker"

// PrepareWorkerGroup returns the worker's cgroup, with controllers enabled for its children. On v2
// it may move the worker to a leaf cgroup, or to a new systemd scope.
func PrepareWorkerGroup() (Group, error) {
	group, err := FindByPID(os.Getpid())
	if err != nil || !IsUnified() {
		return group, err
	}
	if filepath.Base(group[memoryController]) == workerLeaf {
		group = group.JoinPath("..")
	}
	if err = group.enableControllers(); err == nil {
		return group, nil
	}
	scope, scopeErr := enterScope(group)
	if scopeErr != nil {
		return nil, fmt.Errorf("%w, and %w", err, scopeErr)
	}
	return scope, scope.enableControllers()
}

// enableControllers enables controllers for the children of the worker's v2 cgroup
// g. If the worker is the only process in g, it first moves it to workerLeaf.
func (g Group) enableControllers() error {
	dir := g[memoryController]
	err := g.writeSubtreeControl()
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.EROFS) {
		return fmt.Errorf("cgroup %s is not writable", dir)
	}
	if !errors.Is(err, unix.EBUSY) {
		return err
	}
	pids, err := g.ListProcesses()
	if err != nil || len(pids) > 1 {
		return errors.Join(fmt.Errorf("cgroup %s contains processes other than the worker", dir), err)
	}
	leafDir := g.JoinPath(workerLeaf)[memoryController]
	if err := os.MkdirAll(leafDir, 0o755); err != nil {
		return err
	}
	if err := cgroups.WriteCgroupProc(leafDir, os.Getpid()); err != nil {
		return err
	}
	return g.writeSubtreeControl()
}

func (g Group) writeSubtreeControl() error {
	if !IsUnified() {
		return nil
	}
	dir := g[memoryController]
	err := cgroups.WriteFile(dir, "cgroup.subtree_control", "+memory +cpu +pids")
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the memory, cpu and pids controllers are not all delegated to cgroup %s", dir)
	}
	return err
}

// CreateParent creates g and enables controllers for its children.
func (g Group) CreateParent() error {
	if err := g.CreateDirs(); err != nil {
		return err
	}
	return g.writeSubtreeControl()
}

// CreateDirs creates g, with no limits.
func (g Group) CreateDirs() error {
	for _, dir := range g.listDirs() {
		if err := os.Mkdir(dir, 0o755); err != nil {
			return fmt.Errorf("create cgroup: %w", err)
		}
	}
	return nil
}

// OpenProcsFiles opens the files to which a thread writes "0" to join g. The kernel
// checks the credentials of the opener, not of the writer. The caller must close
// the returned descriptors, even on error.
func (g Group) OpenProcsFiles() ([]int, error) {
	fileName := "/tasks" // Moving a single thread avoids the host-wide thread group lock.
	if IsUnified() {
		fileName = "/cgroup.procs"
	}
	var fds []int
	for _, dir := range g.listDirs() {
		fd, err := unix.Open(dir+fileName, unix.O_WRONLY|unix.O_CLOEXEC, 0)
		if err != nil {
			return fds, fmt.Errorf("open %s%s: %w", dir, fileName, err)
		}
		fds = append(fds, fd)
	}
	return fds, nil
}

// ListChildren returns the names of the direct children of g, under any controller.
func (g Group) ListChildren() map[string]bool {
	names := map[string]bool{}
	for _, dir := range g.listDirs() {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if entry.IsDir() {
				names[entry.Name()] = true
			}
		}
	}
	return names
}

// Remove removes g and its descendants, which must contain no process.
func (g Group) Remove() error {
	var errs []error
	for _, dir := range g.listDirs() {
		errs = append(errs, cgroups.RemovePath(dir))
	}
	return errors.Join(errs...)
}
