// Package runnertest provides, for tests only, the files that the kernel shows
// for a confined container. Tests pass them to the real verification code.
package runnertest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/runner/cgroup"
)

// The files in /proc/PID of a confined process of the built-in bash profile.
const (
	Status = "Uid:\t1000\t1000\t1000\t1000\n" +
		"Gid:\t1000\t1000\t1000\t1000\n" +
		"Groups:\t\n" +
		"NSpid:\t4242\t2\n" +
		"CapInh:\t0000000000000000\n" +
		"CapPrm:\t0000000000000000\n" +
		"CapEff:\t0000000000000000\n" +
		"CapBnd:\t0000000000000000\n" +
		"NoNewPrivs:\t1\n" +
		"Seccomp:\t2\n"
	MountInfo = `1 0 0:1 / / ro,nosuid - overlay overlay ro
2 1 0:2 / /proc ro,nosuid - proc proc ro
3 1 0:3 /dev /dev ro,nosuid - tmpfs tmpfs ro,size=64k
4 3 0:4 /null /dev/null ro - devtmpfs devtmpfs rw
5 3 0:5 / /dev/pts rw - devpts devpts rw
6 3 0:6 / /dev/shm rw - tmpfs tmpfs rw,size=524288k,nr_inodes=32768
7 1 0:7 / /tmp rw - tmpfs tmpfs rw,size=524288k,nr_inodes=32768
8 1 0:8 / /work rw - tmpfs tmpfs rw,size=524288k,nr_inodes=32768
`
	NetDev = "Inter-| Receive\n face |bytes\n    lo: 0 0\n"
)

// GuestTaskCount is the value of pids.current that WriteCgroupFiles writes.
const GuestTaskCount = 3

// BuildMountInfo returns MountInfo with the tmpfs size that spec sets.
func BuildMountInfo(spec *specs.Spec) string {
	for _, option := range spec.Mounts[len(spec.Mounts)-1].Options {
		if strings.HasPrefix(option, "size=") {
			return strings.ReplaceAll(MountInfo, "size=524288k", option)
		}
	}
	return MountInfo
}

// WriteCgroupFiles writes the v1 and v2 files of a cgroup with limits to the
// ordinary directory dir, and returns a Group that reads them.
func WriteCgroupFiles(dir string, limits *specs.LinuxResources) cgroup.Group {
	for name, value := range map[string]any{
		"pids.max":                    *limits.Pids.Limit,
		"pids.current":                GuestTaskCount,
		"memory.max":                  *limits.Memory.Limit,
		"memory.swap.max":             *limits.Memory.Swap - *limits.Memory.Limit,
		"memory.limit_in_bytes":       *limits.Memory.Limit,
		"memory.memsw.limit_in_bytes": *limits.Memory.Swap,
		"cpu.max":                     fmt.Sprint(*limits.CPU.Quota, *limits.CPU.Period),
		"cpu.cfs_quota_us":            *limits.CPU.Quota,
		"cpu.cfs_period_us":           *limits.CPU.Period,
	} {
		testutil.MustSucceed(os.WriteFile(filepath.Join(dir, name), fmt.Appendln(nil, value), 0o600))
	}
	return cgroup.Group{"memory": dir, "cpu": dir, "cpuacct": dir, "pids": dir}
}
