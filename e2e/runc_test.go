//go:build linux

package e2e

import (
	"bufio"
	"crypto/rand"
	_ "embed"
	"encoding/json/v2"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/glovebox/glovebox/images/store"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/profiles"
	"github.com/glovebox/glovebox/runner"
	"github.com/glovebox/glovebox/runner/cgroup"
)

//go:embed testdata/confinement.py
var confinementProbe string

// confinement is the output of confinementProbe, plus the cgroup limits read from the host.
type confinement struct {
	Identity map[string]string `json:"identity"`
	Mounts   map[string]struct {
		Flags  []string `json:"flags"`
		Bytes  uint64   `json:"bytes"`
		Inodes uint64   `json:"inodes"`
	} `json:"mounts"`
	Devices       []string          `json:"devices"`
	UnmaskedPaths []string          `json:"unmasked_paths"`
	Interfaces    []string          `json:"interfaces"`
	Rlimits       map[string]uint64 `json:"rlimits"`
	cgroupLimits  cgroup.Limits
}

func readConfinement(t *testing.T, probeOutput, processName string) (c confinement) {
	t.Helper()
	if err := json.Unmarshal([]byte(probeOutput), &c, json.RejectUnknownMembers(true)); err != nil {
		t.Fatalf("decode probe output %q: %v", probeOutput, err)
	}
	group := testutil.Must(cgroup.FindByPID(findProcessByName(t, processName)))
	c.cgroupLimits = testutil.Must(group.ReadLimits())
	return c
}

// listViolations describes each property in which c is less restrictive than reference.
func (c confinement) listViolations(reference confinement) (violations []string) {
	addViolation := func(format string, args ...any) { violations = append(violations, fmt.Sprintf(format, args...)) }
	if diff := cmp.Diff(reference.Identity, c.Identity) + cmp.Diff(reference.cgroupLimits, c.cgroupLimits); diff != "" {
		addViolation("identity or cgroup limits differ (-expected +actual): %s", diff)
	}
	for mountPoint, expected := range reference.Mounts {
		actual := c.Mounts[mountPoint]
		lacksFlags := len(subtractStrings(expected.Flags, actual.Flags)) > 0
		capacityDiffers := actual.Bytes != expected.Bytes || actual.Inodes != expected.Inodes
		if lacksFlags || capacityDiffers && !slices.Contains(actual.Flags, "ro") {
			addViolation("mount %s: expected %+v, got %+v", mountPoint, expected, actual)
		}
	}
	for mountPoint, actual := range c.Mounts {
		if _, isExpected := reference.Mounts[mountPoint]; !isExpected && !slices.Contains(actual.Flags, "ro") {
			addViolation("unexpected writable mount %s", mountPoint)
		}
	}
	for name, limit := range c.Rlimits {
		if limit > reference.Rlimits[name] {
			addViolation("%s: expected at most %d, got %d", name, reference.Rlimits[name], limit)
		}
	}
	for _, name := range slices.Concat(
		subtractStrings(c.Devices, reference.Devices),
		subtractStrings(c.UnmaskedPaths, reference.UnmaskedPaths),
		subtractStrings(c.Interfaces, reference.Interfaces),
	) {
		addViolation("unexpected device, path or interface %s", name)
	}
	return violations
}

// subtractStrings returns the elements of values that are not in excluded.
func subtractStrings(values, excluded []string) []string {
	return slices.DeleteFunc(slices.Clone(values), func(value string) bool { return slices.Contains(excluded, value) })
}

// measureRuncConfinement runs confinementProbe under runc, with the python profile's spec after modifySpec.
func measureRuncConfinement(t *testing.T, modifySpec func(*specs.Spec)) confinement {
	t.Helper()
	imageStore := testutil.Must(store.Open(""))
	defer imageStore.Close()
	profile := testutil.Must(profiles.Builtin().Get("python"))
	processName, setNameSource := generateProcessName()
	spec := testutil.Must(runner.Spec(profile, profile.Limits))
	spec.Root.Path = testutil.Must(imageStore.Get(t.Context(), profile.Image)).Root
	spec.Process.Args = []string{"python3", "-c", setNameSource + confinementProbe + "input()"}
	spec.Process.Env = profile.ExpandEnvironment(profile.Limits)
	modifySpec(spec)
	// runtime-spec uses omitempty on numbers and booleans, with the semantics of encoding/json v1.
	specJSON := testutil.Must(json.Marshal(spec, json.OmitZeroStructFields(true)))
	bundleDirectory := filepath.Dir(testutil.WriteTempFile(t, "config.json", specJSON))

	var stderr strings.Builder
	runc := exec.Command("runc", "--root", t.TempDir(), "run", "--bundle", bundleDirectory, "glovebox-e2e-"+rand.Text())
	runc.Stderr = &stderr
	stdin := testutil.Must(runc.StdinPipe())
	stdout := testutil.Must(runc.StdoutPipe())
	testutil.RequireNoError(t, runc.Start())
	defer func() {
		_, _ = fmt.Fprintln(stdin) // The write fails only if runc has exited, which Wait reports.
		if err := runc.Wait(); err != nil {
			t.Errorf("runc: %v: %s", err, &stderr)
		}
	}()
	probeOutput, _ := bufio.NewReader(stdout).ReadString('\n') // On error, readConfinement fails.
	return readConfinement(t, probeOutput, processName)
}

func TestConfinement_MatchesRunc(t *testing.T) {
	requireImages(t, "python")
	_, err := exec.LookPath("runc")
	if uid := os.Geteuid(); uid != 0 {
		err = fmt.Errorf("effective UID is %d", uid)
	}
	testutil.RequirePrerequisite(t, "runc and root privileges", err)
	reference := measureRuncConfinement(t, func(*specs.Spec) {})

	control := measureRuncConfinement(t, func(spec *specs.Spec) {
		spec.Process.User.AdditionalGids = []uint32{canaryGID}
		spec.Process.Rlimits[0].Hard++
		spec.Linux.MaskedPaths = subtractStrings(spec.Linux.MaskedPaths, []string{"/proc/cmdline"})
		spec.Mounts = append(spec.Mounts, specs.Mount{Destination: "/mnt", Type: "tmpfs", Source: "tmpfs"})
	})
	if violations := control.listViolations(reference); len(violations) != 4 {
		t.Fatalf("control: expected 4 violations for 4 relaxed guards, got %q", violations)
	}

	runOnEachContainmentWorker(t, func(t *testing.T, d *deployment) {
		processName, setNameSource := generateProcessName()
		running := d.startJob(t, newPythonJob(setNameSource+confinementProbe+"import time; time.sleep(600)"))
		defer d.cancelJob(t, running)
		for _, violation := range readConfinement(t, running.firstOutput, processName).listViolations(reference) {
			t.Error(violation)
		}
	})
}
