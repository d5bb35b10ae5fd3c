package gateway

import "github.com/glovebox/glovebox/job"

// outputCursor counts the live output that onOutput has received. A nil cursor forwards nothing.
type outputCursor struct {
	onOutput                 job.OutputFunc
	stdoutBytes, stderrBytes int
}

func newOutputCursor(onOutput job.OutputFunc) *outputCursor {
	if onOutput == nil {
		return nil
	}
	return &outputCursor{onOutput: onOutput}
}

// getOutputFunc returns forwardChunk, or nil if c is nil.
func (c *outputCursor) getOutputFunc() job.OutputFunc {
	if c == nil {
		return nil
	}
	return c.forwardChunk
}

func (c *outputCursor) forwardChunk(stream job.Stream, chunk []byte) {
	if len(chunk) == 0 {
		return
	}
	if stream == job.Stderr {
		c.stderrBytes += len(chunk)
	} else {
		c.stdoutBytes += len(chunk)
	}
	c.onOutput(stream, chunk)
}

func (c *outputCursor) forwardRemainder(result job.Result) {
	if c != nil {
		c.forwardChunk(job.Stdout, result.Stdout[min(c.stdoutBytes, len(result.Stdout)):])
		c.forwardChunk(job.Stderr, result.Stderr[min(c.stderrBytes, len(result.Stderr)):])
	}
}
