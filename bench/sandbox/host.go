//go:build linux

package main

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

// readHostCPUTime returns the non-idle CPU time of the whole host, which includes the kernel's container cleanup.
func readHostCPUTime() (time.Duration, error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return 0, err
	}
	stat, err := proc.Stat()
	if err != nil {
		return 0, fmt.Errorf("read /proc/stat: %w", err)
	}
	cpu := stat.CPUTotal
	seconds := cpu.User + cpu.Nice + cpu.System + cpu.IRQ + cpu.SoftIRQ
	return time.Duration(seconds * float64(time.Second)), nil
}

// readHostPageFaults returns the number of page faults on the whole host.
func readHostPageFaults() (int64, error) {
	text, err := os.ReadFile("/proc/vmstat")
	if err != nil {
		return 0, err
	}
	_, remainder, _ := strings.Cut(string(text), "\npgfault ")
	value, _, _ := strings.Cut(remainder, "\n")
	return strconv.ParseInt(value, 10, 64)
}

// processTree is a process and its descendants. Its methods skip a process that has exited.
type processTree []treeProcess

type treeProcess struct {
	procfs.Proc
	stat procfs.ProcStat
}

func listProcessTree(rootPID int) (processTree, error) {
	processes, err := procfs.AllProcs()
	if err != nil {
		return nil, fmt.Errorf("list processes: %w", err)
	}
	childrenByPID := map[int]processTree{}
	var tree processTree
	for _, process := range processes {
		stat, err := process.Stat()
		if err != nil {
			continue
		}
		childrenByPID[stat.PPID] = append(childrenByPID[stat.PPID], treeProcess{process, stat})
		if process.PID == rootPID {
			tree = append(tree, treeProcess{process, stat})
		}
	}
	for i := 0; i < len(tree); i++ {
		tree = append(tree, childrenByPID[tree[i].PID]...)
	}
	return tree, nil
}

// readMemoryMiB returns the proportional set size.
func (t processTree) readMemoryMiB() int {
	var totalBytes uint64
	for _, process := range t {
		if rollup, err := process.ProcSMapsRollup(); err == nil {
			totalBytes += rollup.Pss
		}
	}
	return int(totalBytes >> 20)
}

// countTemplates leaves out a template's children, which have the same command line.
func (t processTree) countTemplates() (count int) {
	hasTemplateArgs := map[int]bool{}
	for _, process := range t { // A parent precedes its children.
		args, _ := process.CmdLine()
		hasTemplateArgs[process.PID] = slices.Contains(args, "--template")
		if hasTemplateArgs[process.PID] && !hasTemplateArgs[process.stat.PPID] {
			count++
		}
	}
	return count
}

// isBusy is true if the main thread of a process is runnable or waits for the disk.
func (t processTree) isBusy() bool {
	return slices.ContainsFunc(t, func(p treeProcess) bool { return p.stat.State == "R" || p.stat.State == "D" })
}
