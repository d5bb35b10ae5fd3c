package verify_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/profiles"
	"github.com/glovebox/glovebox/runner"
	"github.com/glovebox/glovebox/runner/cgroup"
	"github.com/glovebox/glovebox/runner/internal/runnertest"
	"github.com/glovebox/glovebox/runner/verify"
)

func buildBashSpec() *specs.Spec {
	profile := testutil.Must(profiles.Builtin().Get("bash"))
	return testutil.Must(runner.Spec(profile, profile.Limits))
}

func TestProcFileChecks_DetectEachMissingGuard(t *testing.T) {
	spec := buildBashSpec()
	checkModifiedFiles := func(original, replacement string) error {
		modifyFile := func(content string) string { return strings.Replace(content, original, replacement, 1) }
		return errors.Join(
			verify.CheckCredentials(modifyFile(runnertest.Status)),
			verify.CheckIsolation(modifyFile(runnertest.Status)),
			verify.CheckMounts(spec, modifyFile(runnertest.MountInfo), false),
			verify.CheckInterfaces(modifyFile(runnertest.NetDev)),
		)
	}
	testutil.RequireNoError(t, checkModifiedFiles("absent", ""))
	for name, test := range map[string]struct{ original, replacement string }{
		"root effective UID":   {"Uid:\t1000\t1000", "Uid:\t1000\t0"},
		"root group":           {"Groups:\t", "Groups:\t0"},
		"effective capability": {"CapEff:\t0", "CapEff:\t1"},
		"bounding capability":  {"CapBnd:\t0", "CapBnd:\t1"},
		"no_new_privs unset":   {"NoNewPrivs:\t1", "NoNewPrivs:\t0"},
		"no seccomp filter":    {"Seccomp:\t2", "Seccomp:\t0"},
		"host PID namespace":   {"4242\t2", "4242"},
		"writable root":        {"/ / ro", "/ / rw"},
		"writable /proc":       {"/proc ro", "/proc rw"},
		"host path at /work":   {"/ /work rw - tmpfs", "/srv /work rw - ext4"},
		"oversized /tmp":       {"/tmp rw - tmpfs tmpfs rw,size=524288k", "/tmp rw - tmpfs tmpfs rw,size=1048576k"},
		"no inode limit":       {",nr_inodes=32768", ""},
		"extra mount":          {"8 1 0:8", "9 1 8:1 /home /mnt ro - ext4 sda1 rw\n8 1 0:8"},
		"writable /etc/hosts":  {"8 1 0:8", "9 1 8:1 /etc/hosts /etc/hosts rw - ext4 sda1 rw\n8 1 0:8"},
		"extra interface":      {"    lo: 0 0\n", "    lo: 0 0\n  eth0: 0 0\n"},
	} {
		t.Run(name, func(t *testing.T) {
			testutil.RequireErrorIs(t, checkModifiedFiles(test.original, test.replacement), verify.ErrNotConfined)
		})
	}
}

func TestCheckMounts_AllowsCgroupMountOnlyUnderGVisor(t *testing.T) {
	spec := buildBashSpec()
	withCgroup := runnertest.MountInfo + "9 1 0:9 /x /sys/fs/cgroup/pids rw - cgroup none rw,pids\n"
	withHostMount := strings.Replace(withCgroup, "- cgroup", "- 9p", 1)
	testutil.RequireNoError(t, verify.CheckMounts(spec, withCgroup, true))
	testutil.RequireErrorIs(t, verify.CheckMounts(spec, withCgroup, false), verify.ErrNotConfined)
	testutil.RequireErrorIs(t, verify.CheckMounts(spec, withHostMount, true), verify.ErrNotConfined)
}

func TestCheckProcess_RejectsTestProcess(t *testing.T) {
	spec := buildBashSpec()
	group := testutil.Must(cgroup.FindByPID(os.Getpid()))
	_, err := verify.CheckProcess(spec, group, os.Getpid(), nil)
	testutil.RequireErrorIs(t, err, verify.ErrNotConfined)
	if err := verify.CheckCgroupLimits(group, spec.Linux.Resources); err == nil {
		t.Error("expected an error for the test process's cgroup, got nil")
	}
}

func TestCheckCgroupLimits_RejectsEachLooserLimit(t *testing.T) {
	expected := buildBashSpec().Linux.Resources
	testutil.RequireNoError(t, verify.CheckCgroupLimits(runnertest.WriteCgroupFiles(t.TempDir(), expected), expected))
	for resource, loosenLimit := range map[string]func(*specs.LinuxResources){
		"memory": func(r *specs.LinuxResources) {
			*r.Memory.Limit++
			*r.Memory.Swap++
		},
		"swap":       func(r *specs.LinuxResources) { *r.Memory.Swap++ },
		"pids":       func(r *specs.LinuxResources) { *r.Pids.Limit++ },
		"CPU quota":  func(r *specs.LinuxResources) { *r.CPU.Quota++ },
		"CPU period": func(r *specs.LinuxResources) { *r.CPU.Period-- },
	} {
		t.Run(resource, func(t *testing.T) {
			actual := buildBashSpec().Linux.Resources
			loosenLimit(actual)
			err := verify.CheckCgroupLimits(runnertest.WriteCgroupFiles(t.TempDir(), actual), expected)
			testutil.RequireErrorIs(t, err, verify.ErrLimitNotEnforced)
			testutil.AssertErrorContains(t, err, resource+" limit is")
		})
	}
}

func TestCheckReport_RejectsEachEmptyOrMissingFile(t *testing.T) {
	spec := buildBashSpec()
	group := runnertest.WriteCgroupFiles(t.TempDir(), spec.Linux.Resources)
	guestTaskCount, err := verify.CheckReport(spec, group,
		[]string{runnertest.Status, runnertest.MountInfo, runnertest.NetDev})
	testutil.RequireNoError(t, err)
	testutil.AssertEqual(t, guestTaskCount, runnertest.GuestTaskCount)
	for _, report := range [][]string{
		{"", runnertest.MountInfo, runnertest.NetDev},
		{runnertest.Status, "", runnertest.NetDev},
		{runnertest.Status, runnertest.MountInfo, ""},
		{runnertest.Status, runnertest.MountInfo},
	} {
		_, err := verify.CheckReport(spec, group, report)
		testutil.RequireErrorIs(t, err, verify.ErrNotConfined)
	}
}
