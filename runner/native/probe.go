package native

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/glovebox/glovebox/internal/protocol"
	"github.com/glovebox/glovebox/internal/protocol/frame"
	"github.com/glovebox/glovebox/runner/internal/kernelfile"
	"github.com/glovebox/glovebox/runner/internal/tools"
)

// usernsSysctls are the sysctls with which distributions disable user namespaces.
var usernsSysctls = []struct{ name, disabledValue, enabledValue string }{
	{"user.max_user_namespaces", "0", "15000"},
	{"kernel.unprivileged_userns_clone", "0", "1"},
	{"kernel.apparmor_restrict_unprivileged_userns", "1", "0"},
}

// probeNamespaces starts and stops a supervisor, which needs almost every
// privilege that a container does.
func (e *Engine) probeNamespaces(ctx context.Context) error {
	bundle, err := tools.FindBundle(nil)
	if err != nil {
		return err
	}
	layerDir, err := installTools(bundle, e.store.Dir())
	if err != nil {
		return err
	}
	config := frame.SupervisorConfig{
		ImageDir: layerDir, ToolsLayerDir: layerDir, UID: protocol.UID, OOMScoreAdj: maxOOMScoreAdj,
	}
	process, err := startSupervisorProcess(e.store.Dir(), config, nil)
	if err == nil {
		err = process.stopProcess()
	}
	if _, isMismatch := errors.AsType[*frame.VersionError](err); isMismatch {
		return err
	}
	if err != nil {
		return fmt.Errorf("create user namespace: %w; %s", err, getNamespaceAdvice(err))
	}
	return ctx.Err()
}

const maxOOMScoreAdj = 1000

func getNamespaceAdvice(cause error) string {
	for _, sysctl := range usernsSysctls {
		value, _ := kernelfile.ReadFile(filepath.Join("/proc/sys", strings.ReplaceAll(sysctl.name, ".", "/")))
		if strings.TrimSpace(value) == sysctl.disabledValue {
			return fmt.Sprintf("user namespaces are restricted on this host; allow them with `sysctl -w %s=%s`",
				sysctl.name, sysctl.enabledValue)
		}
	}
	if errors.Is(cause, unix.EACCES) && os.Geteuid() == 0 {
		return "the image store must be world-readable, on a file system that allows execution"
	}
	return "in a container, the worker needs the privileges that docs/deploy.md lists"
}
