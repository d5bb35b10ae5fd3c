package runner

import (
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/glovebox/glovebox/internal/testutil"
)

func TestIsOwnerDead_TrueOnlyForExitedProcess(t *testing.T) {
	child := exec.Command("true")
	testutil.RequireNoError(t, child.Run())
	ownerID := NewOwnerID()
	replacePart := func(index int, value string) string {
		parts := strings.Split(ownerID, "-")
		parts[index] = value
		return strings.Join(parts, "-")
	}
	for name, test := range map[string]struct {
		ownerID  string
		expected bool
	}{
		"this process":        {ownerID, false},
		"malformed ID":        {"worker", false},
		"malformed PID":       {replacePart(1, "pid"), false},
		"other PID namespace": {replacePart(0, "other"), false},
		"exited process":      {replacePart(1, strconv.Itoa(child.Process.Pid)), true},
		"reused PID":          {replacePart(2, "1"), true},
	} {
		t.Run(name, func(t *testing.T) { testutil.AssertEqual(t, IsOwnerDead(test.ownerID), test.expected) })
	}
}

// Workers of different releases read each other's owner IDs.
func TestNewOwnerID_HasStableFormat(t *testing.T) {
	pattern := `^[0-9a-f]{8}-` + strconv.Itoa(os.Getpid()) + `-[0-9]+-[A-Z2-7]{6}$`
	if actual := NewOwnerID(); !regexp.MustCompile(pattern).MatchString(actual) {
		t.Errorf("expected an ID that matches %s, got %q", pattern, actual)
	}
}
