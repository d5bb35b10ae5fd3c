// Command glovebox-go builds and tests a Go job inside its container. It is compiled in the
// image, so it imports only the standard library. It has no more privileges than the job.
//
//	glovebox-go build ENTRY [SOURCE...] [BUILD_ARG...]
//	glovebox-go build-tests --entry=[ENTRY] [SOURCE...] [BUILD_ARG...]
//	glovebox-go run-tests [TEST_FLAG...]
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
)

const (
	workDirectory    = "/work"
	libraryDirectory = "/usr/local/lib/glovebox"
	// buildDirectory holds intermediate files, and is removed after the build.
	buildDirectory = "/tmp/.build"
	programPath    = "/tmp/.program"
	testDirectory  = "/tmp/.tests"
	testIndexPath  = testDirectory + "/index.json"
	reportPath     = "/tmp/.test-report"
)

func main() {
	err := runSubcommand(os.Args[1:])
	if err == nil {
		return
	}
	// A tool that exited by itself has already printed its diagnostics.
	if exitErr, ok := errors.AsType[*exec.ExitError](err); !ok || !exitErr.Exited() {
		fmt.Fprintln(os.Stderr, err)
	}
	os.Exit(1)
}

func runSubcommand(args []string) error {
	switch {
	case len(args) > 1 && args[0] == "build":
		otherNames, buildArgs := splitBuildArgs(args[2:])
		return runBuild(func(t *toolchain) error { return buildProgram(t, args[1], otherNames, buildArgs) })
	case len(args) > 1 && args[0] == "build-tests":
		names, buildArgs := splitBuildArgs(args[2:])
		hasEntry := args[1] != "--entry="
		return runBuild(func(t *toolchain) error { return buildTests(t, names, hasEntry, buildArgs) })
	case len(args) > 0 && args[0] == "run-tests":
		return runTests(args[1:])
	}
	return fmt.Errorf("expected the subcommand build, build-tests or run-tests with its arguments, got %q", args)
}

// splitBuildArgs splits args at the first flag. The name of a source never starts with "-".
func splitBuildArgs(args []string) (names, buildArgs []string) {
	if index := slices.IndexFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "-") }); index >= 0 {
		return args[:index], args[index:]
	}
	return args, nil
}
