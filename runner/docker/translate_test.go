package docker

import (
	"encoding/json/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/profiles"
	"github.com/glovebox/glovebox/runner"
	"github.com/glovebox/glovebox/runner/internal/tools"
)

func buildFactoryConfig() runner.FactoryConfig {
	profile := &profiles.Profile{Name: "test", Image: "image", Runtime: "runsc", Syscalls: []string{"sockets"}}
	limits := job.Limits{CPUs: 0.5, Memory: 64 * job.MiB, Pids: 10, Disk: job.MiB, Inodes: 100}
	return runner.FactoryConfig{
		Profile: profile, Spec: testutil.Must(runner.Spec(profile, limits)), Tools: tools.Bundle{ID: "bundle"},
	}
}

func newTestFactory() *factory {
	return &factory{engine: &Engine{ownerID: "owner"}, config: buildFactoryConfig(), imageID: "sha256:image"}
}

func TestTranslateSpec_SetsHostConfig(t *testing.T) {
	const tmpfsOptions = ",uid=1000,gid=1000,size=1048576,nr_inodes=100"
	f := newTestFactory()
	options := testutil.Must(f.translateSpec(f.config.Spec, "/volume"))
	testutil.AssertEqual(t, options.HostConfig, &container.HostConfig{
		Runtime:        "runsc",
		AutoRemove:     true,
		Init:           new(false),
		LogConfig:      container.LogConfig{Type: "none"},
		NetworkMode:    "none",
		IpcMode:        "none",
		CgroupnsMode:   "private",
		ReadonlyRootfs: true,
		CapDrop:        []string{"ALL"},
		OomScoreAdj:    500,
		Resources: container.Resources{
			Memory: 64 << 20, MemorySwap: 64 << 20, PidsLimit: new(int64(10)), CPUQuota: 50_000, CPUPeriod: 100_000,
			Ulimits: []*container.Ulimit{
				{Name: "nofile", Soft: 16384, Hard: 16384},
				{Name: "core"}, {Name: "msgqueue"}, {Name: "rtprio"}, {Name: "nice"},
			},
		},
		MaskedPaths:   append([]string{"/sys", "/dev/mqueue"}, f.config.Spec.Linux.MaskedPaths...),
		ReadonlyPaths: []string{"/proc", "/dev"},
		Tmpfs: map[string]string{
			"/dev/shm": "nosuid,nodev,exec,mode=1777" + tmpfsOptions,
			"/tmp":     "nosuid,nodev,exec,mode=1777" + tmpfsOptions,
			"/work":    "nosuid,nodev,exec,mode=755" + tmpfsOptions,
		},
		Mounts: []mount.Mount{
			{
				Type: "volume", Source: "glovebox-tools-bundle", Target: "/.glovebox/bin", ReadOnly: true,
				VolumeOptions: &mount.VolumeOptions{NoCopy: true},
			},
			{Type: "bind", Source: "/volume/hosts", Target: "/etc/hosts", ReadOnly: true},
		},
	}, cmpopts.IgnoreFields(container.HostConfig{}, "SecurityOpt"))
}

func TestTranslateSpec_SetsSecurityOptions(t *testing.T) {
	f := newTestFactory()
	securityOptions := testutil.Must(f.translateSpec(f.config.Spec, "/volume")).HostConfig.SecurityOpt
	testutil.RequireEqual(t, len(securityOptions), 2)
	testutil.AssertEqual(t, securityOptions[0], "no-new-privileges=true")
	name, profileJSON, _ := strings.Cut(securityOptions[1], "=")
	testutil.AssertEqual(t, name, "seccomp")
	var actual specs.LinuxSeccomp
	testutil.RequireNoError(t, json.Unmarshal([]byte(profileJSON), &actual))
	testutil.AssertEqual(t, &actual, f.config.Spec.Linux.Seccomp)
}

func TestTranslateSpec_SetsProcessConfig(t *testing.T) {
	f := newTestFactory()
	testutil.AssertEqual(t, testutil.Must(f.translateSpec(f.config.Spec, "/volume")).Config, &container.Config{
		Image:           "sha256:image",
		Labels:          map[string]string{"glovebox.owner": "owner"},
		Hostname:        "glovebox",
		User:            "1000:1000",
		Entrypoint:      []string{"/.glovebox/bin/glovebox-guest", "guest"},
		Env:             f.config.Spec.Process.Env,
		WorkingDir:      "/work",
		Healthcheck:     &container.HealthConfig{Test: []string{"NONE"}},
		NetworkDisabled: true,
		OpenStdin:       true, StdinOnce: true, AttachStdin: true, AttachStdout: true, AttachStderr: true,
	})
}
