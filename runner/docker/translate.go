package docker

import (
	"encoding/json/v2"
	"fmt"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/glovebox/glovebox/internal/protocol"
)

// dockerMounts are the mounts of the spec that Docker always creates itself.
var dockerMounts = []string{"/proc", "/dev", "/dev/pts"}

// translateSpec converts spec to Docker's options. volumePath is the tools volume's path on the daemon's host.
func (f *factory) translateSpec(spec *specs.Spec, volumePath string) (client.ContainerCreateOptions, error) {
	filter, err := json.Marshal(spec.Linux.Seccomp)
	if err != nil {
		return client.ContainerCreateOptions{}, err
	}
	process := spec.Process
	hostConfig := &container.HostConfig{
		Runtime:        f.config.Profile.Runtime,
		AutoRemove:     true,
		Init:           new(false),
		LogConfig:      container.LogConfig{Type: "none"},
		NetworkMode:    "none",
		IpcMode:        "none", // A private IPC namespace, without Docker's own /dev/shm.
		CgroupnsMode:   container.CgroupnsModePrivate,
		ReadonlyRootfs: spec.Root.Readonly,
		CapDrop:        []string{"ALL"},
		SecurityOpt: []string{
			fmt.Sprintf("no-new-privileges=%t", process.NoNewPrivileges),
			"seccomp=" + string(filter),
		},
		OomScoreAdj:   *process.OOMScoreAdj,
		Resources:     translateResources(spec.Linux.Resources),
		MaskedPaths:   append([]string{"/sys", "/dev/mqueue"}, spec.Linux.MaskedPaths...),
		ReadonlyPaths: []string{},
		Tmpfs:         map[string]string{},
		Mounts: []mount.Mount{
			{
				Type: mount.TypeVolume, Source: f.getVolumeName(), Target: protocol.ToolsDir, ReadOnly: true,
				VolumeOptions: &mount.VolumeOptions{NoCopy: true},
			},
			{Type: mount.TypeBind, Source: volumePath + "/" + hostsFileName, Target: protocol.HostsPath, ReadOnly: true},
		},
	}
	for _, specMount := range spec.Mounts {
		if !slices.Contains(dockerMounts, specMount.Destination) {
			hostConfig.Tmpfs[specMount.Destination] = strings.Join(specMount.Options, ",")
		} else if slices.Contains(specMount.Options, "ro") {
			hostConfig.ReadonlyPaths = append(hostConfig.ReadonlyPaths, specMount.Destination)
		}
	}
	for _, rlimit := range process.Rlimits {
		name := strings.ToLower(strings.TrimPrefix(rlimit.Type, "RLIMIT_"))
		hostConfig.Ulimits = append(hostConfig.Ulimits,
			&container.Ulimit{Name: name, Soft: int64(rlimit.Soft), Hard: int64(rlimit.Hard)})
	}
	return client.ContainerCreateOptions{HostConfig: hostConfig, Config: &container.Config{
		Image:       f.imageID,
		Labels:      map[string]string{ownerLabel: f.engine.ownerID},
		Hostname:    spec.Hostname,
		User:        fmt.Sprintf("%d:%d", process.User.UID, process.User.GID),
		Entrypoint:  process.Args,
		Env:         process.Env,
		WorkingDir:  process.Cwd,
		Healthcheck: &container.HealthConfig{Test: []string{"NONE"}},
		// The network namespace is still private. This avoids a second loopback setup in the daemon.
		NetworkDisabled: true,
		// The guest reads EOF on stdin when the worker's connection closes.
		OpenStdin: true, StdinOnce: true, AttachStdin: true, AttachStdout: true, AttachStderr: true,
	}}, nil
}

func translateResources(limits *specs.LinuxResources) container.Resources {
	return container.Resources{
		Memory: *limits.Memory.Limit, MemorySwap: *limits.Memory.Swap, PidsLimit: limits.Pids.Limit,
		CPUQuota: *limits.CPU.Quota, CPUPeriod: int64(*limits.CPU.Period),
	}
}
