package native

import (
	"fmt"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/glovebox/glovebox/internal/protocol/frame"
	"github.com/glovebox/glovebox/runner"
	"github.com/glovebox/glovebox/runner/verify"
)

var mountFlags = map[string]uintptr{
	"ro": unix.MS_RDONLY, "nosuid": unix.MS_NOSUID, "nodev": unix.MS_NODEV, "noexec": unix.MS_NOEXEC, "exec": 0,
}

var rlimitResources = map[string]int{
	"RLIMIT_NOFILE": unix.RLIMIT_NOFILE, "RLIMIT_CORE": unix.RLIMIT_CORE, "RLIMIT_MSGQUEUE": unix.RLIMIT_MSGQUEUE,
	"RLIMIT_RTPRIO": unix.RLIMIT_RTPRIO, "RLIMIT_NICE": unix.RLIMIT_NICE,
}

// buildSupervisorConfig returns the part of spec that containers inherit from their supervisor.
func buildSupervisorConfig(spec *specs.Spec) (frame.SupervisorConfig, error) {
	config := frame.SupervisorConfig{
		Devices: verify.Devices, UID: int(spec.Process.User.UID), OOMScoreAdj: *spec.Process.OOMScoreAdj,
	}
	for _, rlimit := range spec.Process.Rlimits {
		resource, known := rlimitResources[rlimit.Type]
		if !known || rlimit.Soft != rlimit.Hard {
			return frame.SupervisorConfig{}, &runner.SetupError{Err: fmt.Errorf(
				"rlimit %s with soft=%d and hard=%d is not supported by the engine",
				rlimit.Type, rlimit.Soft, rlimit.Hard)}
		}
		config.Rlimits = append(config.Rlimits, frame.Rlimit{Resource: resource, Limit: rlimit.Hard})
	}
	return config, nil
}

// buildRootfsConfig returns the part of spec that each guest applies. It omits the uid and gid
// options: a new mount belongs to its creator, which has the IDs of the job or of the template.
func buildRootfsConfig(spec *specs.Spec) *frame.RootfsConfig {
	config := &frame.RootfsConfig{Hostname: spec.Hostname, MaskedPaths: spec.Linux.MaskedPaths}
	for _, specMount := range spec.Mounts {
		mount := frame.Mount{Type: specMount.Type, Target: specMount.Destination}
		var data []string
		for _, option := range specMount.Options {
			if flag, isFlag := mountFlags[option]; isFlag {
				mount.Flags |= flag
			} else if !strings.HasPrefix(option, "uid=") && !strings.HasPrefix(option, "gid=") {
				data = append(data, option) // The kernel rejects an unknown option.
			}
		}
		mount.Data = strings.Join(data, ",")
		config.Mounts = append(config.Mounts, mount)
	}
	return config
}
