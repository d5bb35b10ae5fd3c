package python

import (
	"fmt"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/glovebox/glovebox/internal/protocol"
	"github.com/glovebox/glovebox/internal/testutil"
)

func TestScripts_UseSameConstantsAsHost(t *testing.T) {
	scripts := ReadScripts()
	testutil.AssertContains(t, string(scripts["glovebox_fork.py"]), fmt.Sprintf("\nWORK_DIRECTORY = %q", protocol.WorkDir))
	testutil.AssertContains(t, string(scripts["glovebox_streams.py"]), "signal."+unix.SignalName(FlushSignal)+",")
}
