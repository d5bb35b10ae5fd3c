package docker

import (
	"net/http"
	"os"
	"testing"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/runner"
)

func TestIsGVisorKernel_FalseForOtherOrUnreadableProcess(t *testing.T) {
	testutil.AssertEqual(t, isGVisorKernel(os.Getpid()), false)
	testutil.AssertEqual(t, isGVisorKernel(0), false)
}

func TestCheckRuntime_RejectsContainerAfterRuntimeChange(t *testing.T) {
	f := &factory{engine: newMockEngine(t, http.StatusNoContent, ""), config: buildFactoryConfig(), isGVisor: true}
	testutil.RequireNoError(t, f.checkRuntime(t.Context(), &dockerContainer{engine: f.engine, id: "a", isGVisor: true}))
	err := f.checkRuntime(t.Context(), &dockerContainer{engine: f.engine, id: "b"})
	testutil.RequireErrorIs(t, err, runner.ErrContainerLost)
}
