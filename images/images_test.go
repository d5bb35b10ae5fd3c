package images_test

import (
	"bytes"
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/glovebox/glovebox/images"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/profiles"
)

func requireImage(t *testing.T, ref string) {
	t.Helper()
	testutil.RequirePrerequisite(t, ref, exec.CommandContext(t.Context(), "docker", "image", "inspect", ref).Run())
}

// newTestProfile returns a profile with a unique image name and a temporary build context.
func newTestProfile(t *testing.T, dockerfile string) *profiles.Profile {
	t.Helper()
	ref := "glovebox-test/" + strings.ToLower(rand.Text())
	profile := &profiles.Profile{Name: "test", Image: ref, Context: t.TempDir()}
	writeContextFile(t, profile, "Dockerfile", dockerfile)
	return profile
}

func writeContextFile(t *testing.T, profile *profiles.Profile, name, content string) {
	t.Helper()
	testutil.RequireNoError(t, os.WriteFile(filepath.Join(profile.Context, name), []byte(content), 0o600))
}

func listStates(t *testing.T, profileList ...*profiles.Profile) (states []images.State) {
	t.Helper()
	infos, err := images.List(t.Context(), profileList)
	testutil.RequireNoError(t, err)
	for _, info := range infos {
		states = append(states, info.State)
	}
	return states
}

// buildImages returns the progress output of Build, and removes the images after the test.
func buildImages(t *testing.T, profileList ...*profiles.Profile) string {
	t.Helper()
	var progress bytes.Buffer
	testutil.RequireNoError(t, images.Build(t.Context(), profileList, images.Options{Progress: &progress}))
	infos, err := images.List(t.Context(), profileList)
	testutil.RequireNoError(t, err)
	for _, info := range slices.Backward(infos) {
		// The error is ignored because removing a child image also removes its untagged parent.
		t.Cleanup(func() { _ = exec.Command("docker", "rmi", info.ID).Run() })
	}
	return progress.String()
}

func TestBuild_RebuildsOnlyChangedImages(t *testing.T) {
	requireImage(t, "glovebox/base")
	parent := newTestProfile(t, "FROM scratch\nCOPY note /\n")
	writeContextFile(t, parent, "note", rand.Text())
	child := newTestProfile(t,
		"# A child.\r\nfrom "+parent.Image+":latest AS first\r\nFROM first\r\nCOPY --from=first /note /copy\r\n")
	changeNothing := func() {}
	changeChild := func() { writeContextFile(t, child, "extra", "") }
	changeParent := func() { writeContextFile(t, parent, "note", rand.Text()) }
	for _, step := range []struct {
		applyChange        func()
		expectedStates     []images.State
		expectedBuildCount int
	}{
		{changeNothing, []images.State{images.Missing, images.Missing}, 2},
		{changeNothing, []images.State{images.Current, images.Current}, 0},
		{changeChild, []images.State{images.Outdated, images.Current}, 1},
		{changeParent, []images.State{images.Outdated, images.Outdated}, 2},
	} {
		step.applyChange()
		testutil.RequireEqual(t, listStates(t, child, parent), step.expectedStates)
		progress := buildImages(t, child, parent)
		if actual := strings.Count(progress, ": built in"); actual != step.expectedBuildCount {
			t.Fatalf("expected %d builds, got %d:\n%s", step.expectedBuildCount, actual, progress)
		}
	}
}

func TestBuild_ErrorNamesCause(t *testing.T) {
	requireImage(t, "glovebox/base")
	cyclic := newTestProfile(t, "")
	writeContextFile(t, cyclic, "Dockerfile", "FROM "+cyclic.Image)
	// If the check for local images regresses, Docker tries to pull this one only from loopback.
	const absent = "127.0.0.1:1/absent"
	const pullAdvice = "never pulls; get it with: docker pull " + absent
	for expected, profile := range map[string]*profiles.Profile{
		pullAdvice + ":from":  newTestProfile(t, "FROM --platform=linux "+absent+":from"),
		pullAdvice + ":copy":  newTestProfile(t, "FROM scratch\nCOPY --from="+absent+":copy / /"),
		pullAdvice + ":split": newTestProfile(t, "FROM \\\n "+absent+":split"),
		pullAdvice + ":plain": {Image: absent + ":plain"},
		"write its full name": newTestProfile(t, "ARG BASE="+absent+"\nFROM $BASE"),
		"built from itself":   cyclic,
		"no-such-file":        newTestProfile(t, "FROM scratch\nCOPY no-such-file /"),
	} {
		err := images.Build(t.Context(), []*profiles.Profile{profile}, images.Options{})
		testutil.AssertErrorContains(t, err, expected)
	}
}

// The current context points to a socket that does not exist, so only a call that follows it fails.
func TestListAndBuild_FollowCLIContext(t *testing.T) {
	requireImage(t, "glovebox/base")
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	t.Setenv("DOCKER_HOST", "")
	t.Setenv("DOCKER_CONTEXT", "")
	host := "unix://" + filepath.Join(t.TempDir(), "absent.sock")
	testutil.RequireNoError(t, exec.Command("docker", "context", "create", "test", "--docker", "host="+host).Run())
	testutil.RequireNoError(t, exec.Command("docker", "context", "use", "test").Run())

	profileList := []*profiles.Profile{{Image: "glovebox-test/absent"}}
	_, err := images.List(t.Context(), profileList)
	testutil.AssertErrorContains(t, err, "absent.sock")
	testutil.AssertErrorContains(t, images.Build(t.Context(), profileList, images.Options{}), "absent.sock")
}

func TestListPackages_IncludesPythonVersion(t *testing.T) {
	requireImage(t, "glovebox/python")
	packages, err := images.ListPackages(t.Context(), "glovebox/python")
	testutil.RequireNoError(t, err)
	isPython := func(p images.Package) bool { return p.Name == "python3" && strings.HasPrefix(p.Version, "3.13.") }
	if !slices.ContainsFunc(packages, isPython) {
		t.Errorf("expected python3 3.13 among the packages, got %v", packages)
	}
}

func TestBuiltinImages_HaveNoSetuidFiles(t *testing.T) {
	// /control is a setuid file, which proves that the find command detects such files.
	const script = "install -m 4700 /dev/null /control && find / -xdev -type f -perm /6000"
	for _, profile := range profiles.Builtin().All() {
		t.Run(profile.Name, func(t *testing.T) {
			requireImage(t, profile.Image)
			t.Parallel()
			output, err := exec.CommandContext(t.Context(),
				"docker", "run", "--rm", "--pull=never", "--network=none", profile.Image, "sh", "-c", script,
			).CombinedOutput()
			testutil.AssertEqual(t, string(output), "/control\n")
			testutil.RequireNoError(t, err)
		})
	}
}
