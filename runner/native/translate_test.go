package native

import (
	"errors"
	"testing"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/glovebox/glovebox/internal/protocol/frame"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/profiles"
	"github.com/glovebox/glovebox/runner"
)

func buildTestSpec() *specs.Spec {
	return testutil.Must(runner.Spec(&profiles.Profile{}, job.Limits{Disk: job.MiB, Inodes: 100}))
}

func assertSetupError(t *testing.T, err error, substring string) {
	t.Helper()
	if _, isSetupError := errors.AsType[*runner.SetupError](err); !isSetupError {
		t.Errorf("expected a *runner.SetupError, got %v", err)
	}
	testutil.AssertErrorContains(t, err, substring)
}

func buildExpectedMounts() []frame.Mount {
	const writableFlags = unix.MS_NOSUID | unix.MS_NODEV
	const tmpfsOptions = ",size=1048576,nr_inodes=100"
	return []frame.Mount{
		{Type: "proc", Target: "/proc", Flags: unix.MS_RDONLY | unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC},
		{Type: "tmpfs", Target: "/dev", Data: "mode=755,size=64k", Flags: unix.MS_RDONLY | unix.MS_NOSUID},
		{
			Type: "devpts", Target: "/dev/pts", Data: "newinstance,ptmxmode=0666,mode=0620,max=32",
			Flags: unix.MS_NOSUID | unix.MS_NOEXEC,
		},
		{Type: "tmpfs", Target: "/dev/shm", Data: "mode=1777" + tmpfsOptions, Flags: writableFlags},
		{Type: "tmpfs", Target: "/tmp", Data: "mode=1777" + tmpfsOptions, Flags: writableFlags},
		{Type: "tmpfs", Target: "/work", Data: "mode=755" + tmpfsOptions, Flags: writableFlags},
	}
}

func TestBuildRootfsConfig_TranslatesMounts(t *testing.T) {
	spec := buildTestSpec()
	testutil.AssertEqual(t, buildRootfsConfig(spec), &frame.RootfsConfig{
		Hostname: "glovebox", Mounts: buildExpectedMounts(), MaskedPaths: spec.Linux.MaskedPaths,
	})
}

func TestBuildSupervisorConfig_TranslatesProcessSettings(t *testing.T) {
	actual, err := buildSupervisorConfig(buildTestSpec())
	testutil.RequireNoError(t, err)
	testutil.AssertEqual(t, actual, frame.SupervisorConfig{
		Devices: []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"},
		Rlimits: []frame.Rlimit{
			{Resource: unix.RLIMIT_NOFILE, Limit: 16384}, {Resource: unix.RLIMIT_CORE},
			{Resource: unix.RLIMIT_MSGQUEUE}, {Resource: unix.RLIMIT_RTPRIO}, {Resource: unix.RLIMIT_NICE},
		},
		OOMScoreAdj: 500,
		UID:         1000,
	})
}

func TestBuildSupervisorConfig_RejectsUnsupportedRlimit(t *testing.T) {
	for _, rlimit := range []specs.POSIXRlimit{{Type: "RLIMIT_AS"}, {Type: "RLIMIT_NOFILE", Soft: 1, Hard: 2}} {
		spec := buildTestSpec()
		spec.Process.Rlimits = []specs.POSIXRlimit{rlimit}
		_, err := buildSupervisorConfig(spec)
		assertSetupError(t, err, rlimit.Type)
	}
}

func TestOpenFactory_RejectsUnsupportedField(t *testing.T) {
	spec := buildTestSpec()
	spec.Process.ApparmorProfile = "strict"
	_, err := (&Engine{}).OpenFactory(t.Context(), runner.FactoryConfig{Profile: &profiles.Profile{}, Spec: spec})
	assertSetupError(t, err, "Process.ApparmorProfile")
}

func TestOpenFactory_RejectsDockerRuntime(t *testing.T) {
	config := runner.FactoryConfig{Profile: &profiles.Profile{Runtime: "runsc"}, Spec: buildTestSpec()}
	_, err := (&Engine{}).OpenFactory(t.Context(), config)
	assertSetupError(t, err, "--engine docker")
}
