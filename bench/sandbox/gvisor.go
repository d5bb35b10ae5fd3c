//go:build linux

package main

import (
	"context"
	"os"
	"path/filepath"
	"time"
)

const smallFilesProgram = `import os
for i in range(5000):
    with open(f"/tmp/{i}", "w") as file:
        file.write("x")
    os.remove(file.name)`

// runGVisorSuite requires a Docker daemon that has the runsc runtime.
func runGVisorSuite(_ context.Context, opts options) error {
	profileDirectory, err := os.MkdirTemp("", "glovebox-bench")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(profileDirectory) }()
	profileYAML := []byte("extends: python\nruntime: runsc\n")
	if err := os.WriteFile(filepath.Join(profileDirectory, "python.yaml"), profileYAML, 0o600); err != nil {
		return err
	}
	runc, err := startBatch(opts, "docker")
	if err != nil {
		return err
	}
	defer runc.Close()
	runsc, err := startBatch(opts, "docker", "--profile-dir", profileDirectory)
	if err != nil {
		return err
	}
	defer runsc.Close()
	executors := []executor{{"runc", runc.runJob}, {"gVisor", runsc.runJob}}
	printComparisonHeader()
	for _, w := range []workload{
		newPrintWorkload(),
		newWorkload("A loop of 3 million", "python", []byte("sum(i * i for i in range(3_000_000))")),
		newWorkload("5,000 small files", "python", []byte(smallFilesProgram)),
	} {
		if _, err := compareExecutors(w, executors, opts.duration, 500*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}
