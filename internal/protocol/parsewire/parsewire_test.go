package parsewire

import (
	"testing"
	"time"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/profiles"
)

func TestProfile_MatchesProtocolLimits(t *testing.T) {
	profile, err := profiles.Builtin().Get(Profile)
	testutil.RequireNoError(t, err)
	testutil.AssertEqual(t, time.Duration(profile.Limits.Timeout), TimeLimit)
	if actual := profile.Limits.Output; actual < MaxHeaderBytes+MaxTextBytes {
		t.Errorf("expected an output limit of at least %d bytes, got %d", MaxHeaderBytes+MaxTextBytes, actual)
	}
	if actual := profile.Limits.Disk; actual < 2*MaxFileBytes {
		t.Errorf("expected a disk limit of at least %d bytes, got %d", 2*MaxFileBytes, actual)
	}
	if profile.Python != nil {
		t.Errorf("expected no Python template, got %v", profile.Python)
	}
	testutil.AssertEqual(t, profile.Syscalls, []string{"base"})
}
