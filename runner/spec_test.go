package runner

import (
	"testing"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/profiles"
)

func buildBashSpec() *specs.Spec {
	profile := testutil.Must(profiles.Builtin().Get("bash"))
	return testutil.Must(Spec(profile, profile.Limits))
}

func TestValidateSupportedFields_RejectsUnsupportedFields(t *testing.T) {
	testutil.RequireNoError(t, ValidateSupportedFields(buildBashSpec()))
	for field, modifySpec := range map[string]func(*specs.Spec){
		"Process.Capabilities.Bounding": func(s *specs.Spec) { s.Process.Capabilities.Bounding = []string{"CAP_KILL"} },
		"Process.ApparmorProfile":       func(s *specs.Spec) { s.Process.ApparmorProfile = "strict" },
		"Linux.Namespaces.Path":         func(s *specs.Spec) { s.Linux.Namespaces[2].Path = "/run/netns/a" },
		"Linux.Resources.CPU.Cpus":      func(s *specs.Spec) { s.Linux.Resources.CPU.Cpus = "0" },
		"bind mount":                    func(s *specs.Spec) { s.Mounts[0].Type = "bind" },
	} {
		spec := buildBashSpec()
		modifySpec(spec)
		testutil.AssertErrorContains(t, ValidateSupportedFields(spec), field)
	}
}

// Receipts store the digest, so it must not depend on Go field names or JSON tags that can be renamed.
func TestComputePolicyDigest_HasStableEncoding(t *testing.T) {
	profile := &profiles.Profile{
		Run:     []string{"run", "<a&b>"},
		Build:   &profiles.Build{Command: []string{"build"}, Limits: job.Limits{Pids: 8}},
		Python:  &profiles.Python{Preload: []string{"json"}, Template: true},
		Limits:  job.Limits{Timeout: job.Duration(time.Minute), CPUs: 0.5, Memory: job.GiB},
		Runtime: "runsc",
	}
	actual, err := computePolicyDigest(profile, &specs.Spec{Hostname: "host"}, []byte("filter"), []string{"A=1"})
	testutil.RequireNoError(t, err)
	testutil.AssertEqual(t, actual, "sha256:2597c8ff8cc9bb6192d0c9054ffd36c0609695a09da720b30c90f9dae76bf1ce")
}
