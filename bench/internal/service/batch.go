//go:build linux

package service

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"

	"github.com/glovebox/glovebox/job"
)

// Batch is a `glovebox batch` child process, so each job goes through JetStream.
type Batch struct {
	command  *exec.Cmd
	stdin    io.WriteCloser
	jobCount atomic.Int64
	// resultChannels maps the ID of each pending job to its chan job.Result.
	resultChannels sync.Map
	// stdoutDone is closed when no more results can be read.
	stdoutDone chan struct{}
}

// StartBatch starts `glovebox batch` with flags. The caller must call Close.
func StartBatch(gloveboxPath string, flags ...string) (*Batch, error) {
	args := append([]string{"batch"}, flags...)
	b := &Batch{command: exec.Command(gloveboxPath, args...), stdoutDone: make(chan struct{})}
	b.command.Stderr = os.Stderr
	stdout, err := b.command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if b.stdin, err = b.command.StdinPipe(); err != nil {
		return nil, err
	}
	if err := b.command.Start(); err != nil {
		return nil, err
	}
	go b.dispatchResults(stdout)
	return b, nil
}

// dispatchResults sends each result on stdout to the RunJob call that waits for it.
func (b *Batch) dispatchResults(stdout io.Reader) {
	defer close(b.stdoutDone)
	decoder := jsontext.NewDecoder(stdout)
	for {
		var result job.Result
		if json.UnmarshalDecode(decoder, &result) != nil {
			return
		}
		if channel, found := b.resultChannels.LoadAndDelete(result.ID); found {
			channel.(chan job.Result) <- result
		}
	}
}

// PID returns the process ID.
func (b *Batch) PID() int { return b.command.Process.Pid }

// RunJob runs j, and returns an error unless its status is job.OK.
func (b *Batch) RunJob(j job.Job) (job.Result, error) {
	j.ID = fmt.Sprint(b.command.Process.Pid, "-", b.jobCount.Add(1))
	resultChannel := make(chan job.Result, 1)
	b.resultChannels.Store(j.ID, resultChannel)
	line, err := json.Marshal(j)
	if err != nil {
		return job.Result{}, err
	}
	// A single Write keeps the lines of concurrent jobs from interleaving.
	if _, err := b.stdin.Write(append(line, '\n')); err != nil {
		return job.Result{}, err
	}
	select {
	case result := <-resultChannel:
		if result.Status != job.OK {
			return result, fmt.Errorf("job %s has status %s: %s: %s", j.ID, result.Status, result.Message, result.Stderr)
		}
		return result, nil
	case <-b.stdoutDone:
		return job.Result{}, fmt.Errorf("output of glovebox batch ended before the result of job %s", j.ID)
	}
}

// Close closes the process's stdin and waits for it to exit.
func (b *Batch) Close() {
	_ = b.stdin.Close()
	<-b.stdoutDone
	_ = b.command.Wait() // RunJob has already returned each job's error.
}
