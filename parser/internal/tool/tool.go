// Package tool runs the external programs of the parse image: poppler, qpdf,
// Tesseract and uchardet. Their output derives from untrusted input, so the
// amount that is buffered is bounded.
package tool

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/glovebox/glovebox/parser/internal/failure"
)

const (
	// MaxOutputBytes bounds a tool's stdout. It exceeds both the largest rendered page and the largest input file.
	MaxOutputBytes = 512 << 20
	maxStderrBytes = 64 << 10
)

// Process is a started tool that is waiting for its input.
type Process struct {
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stdout limitedBuffer
	stderr limitedBuffer
}

// Start starts a tool whose stdout RunWithInput returns.
func Start(name string, args ...string) (*Process, error) { return StartWithStdout(nil, name, args...) }

// StartWithStdout is like Start, but redirects the tool's output to stdout if that is not nil.
func StartWithStdout(stdout *os.File, name string, args ...string) (*Process, error) {
	p := &Process{
		cmd:    exec.Command(name, args...),
		stdout: limitedBuffer{maxBytes: MaxOutputBytes},
		stderr: limitedBuffer{maxBytes: maxStderrBytes},
	}
	p.cmd.Stdout = &p.stdout
	p.cmd.Stderr = &p.stderr
	if stdout != nil {
		p.cmd.Stdout = stdout
	}
	var err error
	if p.stdin, err = p.cmd.StdinPipe(); err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		return nil, failure.NewUnsupported("failed to start %s, which this file requires: %v", name, err)
	}
	return p, nil
}

// Run starts a tool and returns the result of RunWithInput.
func Run(ctx context.Context, input []byte, name string, args ...string) ([]byte, error) {
	p, err := Start(name, args...)
	if err != nil {
		return nil, err
	}
	return p.RunWithInput(ctx, input)
}

// RunWithInput writes input to stdin, waits for the process to exit, and returns
// its stdout. It returns stdout together with the error if the exit status is not zero.
func (p *Process) RunWithInput(ctx context.Context, input []byte) ([]byte, error) {
	cancelKill := context.AfterFunc(ctx, func() { _ = p.cmd.Process.Kill() })
	defer cancelKill()
	// If the process closes stdin early, its exit status and stderr report the cause.
	_, _ = p.stdin.Write(input)
	_ = p.stdin.Close()
	err := p.cmd.Wait()
	name := p.cmd.Args[0]
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case p.stdout.overflowed:
		return nil, failure.NewFileLimit("the output of %s exceeds the limit of %d MiB", name, MaxOutputBytes>>20)
	case err != nil:
		firstStderrLine, _, _ := strings.Cut(strings.TrimSpace(string(p.stderr.data)), "\n")
		return p.stdout.data, fmt.Errorf("%s: %s (%w)", name, firstStderrLine, err)
	}
	return p.stdout.data, nil
}

// Kill terminates and reaps the process. It has no effect after RunWithInput.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
}

// StderrContains reports whether the exited process wrote substring to stderr.
func (p *Process) StderrContains(substring string) bool {
	return bytes.Contains(p.stderr.data, []byte(substring))
}

// limitedBuffer discards the first write that would exceed maxBytes, and all later writes.
type limitedBuffer struct {
	data       []byte
	maxBytes   int
	overflowed bool
}

func (b *limitedBuffer) Write(p []byte) (int, error) {
	if len(b.data)+len(p) > b.maxBytes {
		b.overflowed = true
	}
	if !b.overflowed {
		b.data = append(b.data, p...)
	}
	return len(p), nil
}

// WithTempFile writes data to a temporary file, calls use with its path, and then removes it.
func WithTempFile(data []byte, use func(path string) error) error {
	directory, err := os.MkdirTemp("", "")
	if err != nil {
		return err
	}
	defer os.RemoveAll(directory)
	path := filepath.Join(directory, "input")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		return err
	}
	return use(path)
}

// RunParallel calls task for each index below count, on up to GOMAXPROCS goroutines, and returns the first error.
func RunParallel(count int, task func(index int) error) error {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for index := range count {
		group.Go(func() error { return failure.CatchPanic(func() error { return task(index) }) })
	}
	return group.Wait()
}
