//go:build linux

package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/glovebox/glovebox/internal/testutil"
)

// Only a container that is verified from outside reports refused syscalls.
func TestRun_OtherRuntimeIsNotTakenForGVisor(t *testing.T) {
	if !slices.Contains(strings.Split(*engineNames, ","), "docker") {
		t.Skip("-engines omits docker")
	}
	requireImages(t, "python")
	profileDirectory := t.TempDir()
	// Every Docker daemon has this second name for runc.
	writeProfile(profileDirectory, "python", map[string]any{"extends": "python", "runtime": "io.containerd.runc.v2"})
	program := testutil.WriteTempFile(t, "main.py", "import os; os.chroot('')")
	result := runCommand(t, newGloveboxCommand(t, "run", "--json", "--profile-dir", profileDirectory, program))
	testutil.AssertContains(t, result.stdout+result.stderr, `"status":"failed"`, `"refused_syscalls":["chroot"]`)
}
