//go:build linux

package doctor

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"testing"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

// newUnsandboxedRunner runs jobs directly on the host, with one extra file descriptor.
func newUnsandboxedRunner(workingDirectory string) runJobFunc {
	return func(ctx context.Context, j job.Job) (job.Result, error) {
		args := append([]string{"-c", string(j.Files["main.py"])}, j.Args...)
		cmd := exec.CommandContext(ctx, "python3", args...)
		cmd.Dir = workingDirectory
		cmd.ExtraFiles = []*os.File{os.Stdin}
		stdout, err := cmd.Output()
		return job.Result{Status: job.OK, Stdout: stdout}, err
	}
}

// This is the control for the end-to-end tests, which show that each probe is blocked in a container.
func TestRunProbe_ReportsViolationWithoutSandbox(t *testing.T) {
	canaries := testutil.Must(newCanarySet())
	t.Cleanup(canaries.Close)
	for _, check := range buildGuardChecks(canaries) {
		if check.name == "cpu share" {
			continue // On a loaded host, an unthrottled process also gets a small share.
		}
		t.Run(check.name, func(t *testing.T) {
			t.Parallel()
			if check.setupArgs != nil {
				defer os.Remove(check.setupArgs[1])
				defer os.Remove(check.setupArgs[2])
			}
			err := check.runProbe(t.Context(), newUnsandboxedRunner(t.TempDir()))
			if _, ok := errors.AsType[*violationError](err); !ok {
				t.Errorf("expected a *violationError, got %v", err)
			}
		})
	}
}

func TestRunProbe_FailsIfJobDidNotRun(t *testing.T) {
	failJob := func(context.Context, job.Job) (job.Result, error) {
		return job.NewNotRunResult("", job.InternalError, "no engine"), nil
	}
	err := guardCheck{probeArgs: []string{"check_root_mount"}}.runProbe(t.Context(), failJob)
	testutil.AssertErrorContains(t, err, "no engine")
}
