package main

import (
	"cmp"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"time"
)

// pipeTimeout bounds the wait for a process that outlives its test binary and holds the output pipe.
const pipeTimeout = 2 * time.Second

// testFlagPattern matches the flags of "go test" that a test binary takes with the prefix "test.".
var testFlagPattern = regexp.MustCompile(
	`^--?((?:bench|benchmem|benchtime|count|cpu|failfast|parallel|run|short|shuffle|skip|timeout)(?:=|$))`)

// verboseFlagPattern matches the flag that would replace the output format which converter reads.
var verboseFlagPattern = regexp.MustCompile(`^--?(test\.)?v(=|$)`)

// runTests runs each binary in testIndexPath with args, and writes the test report.
func runTests(args []string) error {
	var binaries []testBinary
	index, err := os.ReadFile(testIndexPath)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(index, &binaries); err != nil {
		return fmt.Errorf("decode %s: %w", testIndexPath, err)
	}
	file, err := os.OpenFile(reportPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()

	r := &report{file: file, nameCounts: map[string]int{}}
	allFinished := true
	var runErr error
	for _, binary := range binaries {
		c := &converter{report: r, running: map[string]*runningTest{}}
		if name := binary.formatPackageName(); len(binaries) > 1 && name != "." {
			c.namePrefix = name + "."
		}
		if err := runBinary(binary, args, c); runErr == nil || !c.isFinished {
			runErr = err
		}
		allFinished = allFinished && c.isFinished
	}
	if allFinished {
		r.writeEntry(reportEntry{Finished: true})
	}
	return cmp.Or(r.err, runErr)
}

// runBinary runs binary in its package's directory, and passes its stdout and stderr to c.
func runBinary(binary testBinary, args []string, c *converter) error {
	cmd := exec.Command(binary.Path, "-test.v=test2json", "-test.paniconexit0", "-test.run="+binary.RunPattern)
	for _, arg := range args {
		if !verboseFlagPattern.MatchString(arg) {
			cmd.Args = append(cmd.Args, testFlagPattern.ReplaceAllString(arg, "-test.$1"))
		}
	}
	reader, writer := io.Pipe()
	cmd.Dir = binary.Directory
	cmd.Stdin = os.Stdin
	cmd.Stdout = writer
	cmd.Stderr = writer
	cmd.WaitDelay = pipeTimeout
	var runErr error
	go func() {
		defer writer.Close()
		if runErr = cmd.Run(); errors.Is(runErr, exec.ErrWaitDelay) {
			runErr = nil
		}
	}()
	c.convertOutput(reader, os.Stdout)
	if c.isFinished {
		return runErr
	}
	reason := fmt.Sprintf("the test binary ended before its tests finished (%v)", cmd.ProcessState)
	c.reportEarlyExit("package "+binary.formatPackageName(), reason)
	// The runtime's own errors, such as "out of memory", are expected on stderr.
	return errors.New(strings.TrimSpace(reason + "\n" + c.crashLine))
}
