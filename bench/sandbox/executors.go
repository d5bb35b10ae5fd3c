//go:build linux

package main

import (
	"bytes"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/glovebox/glovebox/images/store"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/profiles"
)

// executor is one method of running a job.
type executor struct {
	name string
	// runJob returns an error unless the program exits with status 0.
	runJob func(job.Job) error
}

// baselineCommands are the conventional commands that build and run a program, by profile name.
var baselineCommands = map[string][]string{
	"python":      {"/usr/bin/python3 main.py"},
	"python-data": {"/usr/bin/python3 main.py"},
	"bash":        {"/usr/bin/bash main.sh"},
	"node":        {"/usr/bin/node main.js"},
	"c":           {"/usr/bin/gcc -O2 main.c -lm -o main", "./main"},
	"cpp":         {"/usr/bin/g++ -O2 -std=gnu++23 main.cpp -o main", "./main"},
	"go":          {"/usr/bin/env go build -o main main.go", "./main"},
	"java":        {"/usr/bin/java Main.java"},
	"rust":        {"/usr/bin/rustc --edition 2021 -O main.rs", "./main"},
}

// buildBaselineEnv returns a job's environment without BASH_ENV, the hook that prestarts Bash.
func buildBaselineEnv(profile *profiles.Profile) []string {
	return slices.DeleteFunc(profile.ExpandEnvironment(profile.Limits), func(variable string) bool {
		return strings.HasPrefix(variable, "BASH_ENV=")
	})
}

// runCommand runs command, and includes its output in the error.
func runCommand(command *exec.Cmd) error {
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("run %s: %w: %s", command.Args[0], err, output)
	}
	return nil
}

// newBareExecutor runs baselineCommands as unconfined processes, in a chroot of the image of profile.
func newBareExecutor(ctx context.Context, profile *profiles.Profile) (_ executor, unmountImage func(), err error) {
	imageStore, err := store.Open("")
	if err != nil {
		return executor{}, nil, err
	}
	image, err := imageStore.Get(ctx, profile.Image)
	if err != nil {
		return executor{}, nil, err
	}
	root, err := os.MkdirTemp("", "glovebox-bench")
	if err != nil {
		return executor{}, nil, err
	}
	unmountImage = func() {
		_ = syscall.Unmount(root, syscall.MNT_DETACH)
		_ = os.Remove(root)
		_ = imageStore.Close()
	}
	if err := errors.Join(
		syscall.Mount(image.Root, root, "", syscall.MS_BIND, ""),
		syscall.Mount("", root, "", syscall.MS_BIND|syscall.MS_REMOUNT|syscall.MS_RDONLY, ""),
		syscall.Mount("tmpfs", root+"/tmp", "tmpfs", 0, ""),
		syscall.Mount("tmpfs", root+"/work", "tmpfs", 0, ""), // The image's plt.show() saves figures there.
		syscall.Mount("/dev", root+"/dev", "", syscall.MS_BIND|syscall.MS_REC, ""),
		syscall.Mount("/proc", root+"/proc", "", syscall.MS_BIND|syscall.MS_REC, ""),
	); err != nil {
		unmountImage()
		return executor{}, nil, err
	}
	env := buildBaselineEnv(profile)
	runJob := func(j job.Job) error { return runInChroot(root, profile, env, j) }
	return executor{"bare", runJob}, unmountImage, nil
}

func runInChroot(root string, profile *profiles.Profile, env []string, j job.Job) error {
	source := j.Files[profile.Entry]
	jobDirectory, err := os.MkdirTemp(root+"/tmp", "job")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(jobDirectory) }()
	if profile.Name == "go" { // A unique comment prevents a build cache hit for the job's own source.
		source = fmt.Appendf(bytes.Clone(source), "\n// %s\n", jobDirectory)
	}
	if err := os.WriteFile(filepath.Join(jobDirectory, profile.Entry), source, 0o600); err != nil {
		return err
	}
	for _, line := range baselineCommands[profile.Name] {
		argv := strings.Fields(line)
		command := &exec.Cmd{
			Path: argv[0], Args: argv, Env: env, Dir: strings.TrimPrefix(jobDirectory, root),
			SysProcAttr: &syscall.SysProcAttr{Chroot: root},
		}
		if j.Stdin != nil {
			command.Stdin = bytes.NewReader(j.Stdin)
		}
		if err := runCommand(command); err != nil {
			return err
		}
	}
	return nil
}

// newDockerRunExecutor runs each Python job with `docker run` and the common hardening flags.
func newDockerRunExecutor(profile *profiles.Profile) executor {
	return executor{"docker run", func(j job.Job) error {
		return runCommand(exec.Command("docker", "run", "--rm", "--pull", "never", "--network", "none", "--read-only",
			"--cap-drop", "ALL", "--security-opt", "no-new-privileges", "--user", "1000:1000", "--tmpfs", "/tmp",
			"--memory", "512m", "--memory-swap", "512m", "--pids-limit", "256", "--cpus", "1",
			profile.Image, "python3", "-c", string(j.Files[profile.Entry])))
	}}
}

// newGoJudgeExecutor submits each job to the go-judge server at url.
func newGoJudgeExecutor(url string, profile *profiles.Profile) executor {
	type object = map[string]any
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: concurrency}}
	env := buildBaselineEnv(profile)
	return executor{"go-judge", func(j job.Job) error {
		request, err := json.Marshal(object{"cmd": []object{{
			"args": strings.Fields(baselineCommands[profile.Name][0]), "env": env,
			"files": []object{
				{"content": ""},
				{"name": "stdout", "max": int64(job.MiB)},
				{"name": "stderr", "max": int64(job.MiB)},
			},
			"cpuLimit":    int64(profile.Limits.CPUTime),
			"memoryLimit": int64(profile.Limits.Memory),
			"procLimit":   profile.Limits.Pids,
			"copyIn":      object{profile.Entry: object{"content": j.Files[profile.Entry]}},
		}}})
		if err != nil {
			return err
		}
		response, err := client.Post(url+"/run", "application/json", bytes.NewReader(request))
		if err != nil {
			return err
		}
		defer func() { _ = response.Body.Close() }()
		var results []object
		if err := json.UnmarshalRead(response.Body, &results); err != nil {
			return err
		}
		if len(results) != 1 || results[0]["status"] != "Accepted" {
			return fmt.Errorf("expected one go-judge result with status Accepted, got %v", results)
		}
		return nil
	}}
}
