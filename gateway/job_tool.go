package gateway

import (
	"context"
	"encoding/json/jsontext"
	"math"
	"sync/atomic"
	"time"

	"github.com/glovebox/glovebox/gateway/internal/budget"
	"github.com/glovebox/glovebox/gateway/internal/jsoncodec"
	"github.com/glovebox/glovebox/gateway/internal/reply"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/queue"
)

// JobRunner runs each call of a tool as one job. The queue then holds the call's outcome and
// files, the call outlives the replica that started it, and tenants share the workers equally.
type JobRunner[In, Out any] struct {
	Queue *queue.Client
	// MinTimeout is the lowest default for Policy.Timeout, which includes the wait for a worker.
	MinTimeout time.Duration
	// PassThrough returns the job's files and live output to the caller. Convert then receives at
	// most Call.MaxOutput bytes of each stream.
	PassThrough bool

	// Build returns the job. It runs after every check. An error from Refuse is returned to the caller.
	Build func(in In) (job.Job, error)
	// Retain, if set, returns the fields of in that Convert needs. They are stored, so they must be small and not secret.
	Retain func(in In) In
	// Convert returns the output for result, which has no Files. It runs on any replica, whenever the outcome
	// is read, so it must be deterministic. call has only MaxOutput. Errors are handled as for Tool.Run.
	Convert func(call *Call, retained In, result job.Result) (Out, error)
}

// compiledJobRunner is a JobRunner with its type parameters erased.
type compiledJobRunner struct {
	queue                          *queue.Client
	passThrough, hasDefaultTimeout bool
	// resultTTL is a time.Duration. A worker can change it at any time.
	resultTTL atomic.Int64
	convert   func(call *Call, retained jsontext.Value, result job.Result) (output any, err error)
}

func (r *JobRunner[In, Out]) compileRunner(hasDefaultTimeout bool) *compiledJobRunner {
	if r == nil {
		return nil
	}
	convert := func(call *Call, retained jsontext.Value, result job.Result) (any, error) {
		var input In
		if retained != nil {
			if err := jsoncodec.Unmarshal(retained, &input); err != nil {
				return nil, err
			}
		}
		return r.Convert(call, input, result)
	}
	return &compiledJobRunner{
		queue: r.Queue, passThrough: r.PassThrough, hasDefaultTimeout: hasDefaultTimeout, convert: convert,
	}
}

func (r *compiledJobRunner) getResultTTL() time.Duration { return time.Duration(r.resultTTL.Load()) }

// refreshResultTTLs reads the result TTL of each job tool's queue, once per queue.
func (g *Gateway) refreshResultTTLs(ctx context.Context) error {
	resultTTLs := map[*queue.Client]time.Duration{}
	for _, tool := range g.tools {
		if tool.job == nil {
			continue
		}
		client := tool.job.queue
		if _, isFetched := resultTTLs[client]; !isFetched {
			resultTTL, err := client.FetchResultTTL(ctx)
			if err != nil {
				return err
			}
			resultTTLs[client] = resultTTL
		}
		tool.job.resultTTL.Store(int64(resultTTLs[client]))
	}
	return nil
}

// resultRead is one conversion of a job's result to a response.
type resultRead struct {
	owner    Identity
	result   *queue.StoredResult
	retained jsontext.Value
	// isSent means that the response is for a client, which will load up to inlineFileBytes of its files.
	isSent          bool
	inlineFileBytes int64
	// output receives the part of the job's streams that it has not had as live output. It may be nil.
	output *outputCursor
	// onFailure, if set, receives the cause of a response whose status is internal_error.
	onFailure func(error)
}

// readResult returns the response for a job's result, without reading its files. The caller must close it.
func (t *compiledTool) readResult(ctx context.Context, memory budget.Budget, read resultRead) (LazyResponse, error) {
	maxStreamBytes := int64(math.MaxInt64)
	var files []queue.FileInfo
	if t.job.passThrough {
		maxStreamBytes = int64(t.MaxOutput)
		files = read.result.ListFiles()
	}
	readBytes := read.result.CountReadBytes(maxStreamBytes)
	release := func() {}
	if read.isSent {
		inlineBytes := min(read.inlineFileBytes, read.result.Size())
		size := budget.EstimateResponse(readBytes, int64(t.MaxOutput), len(files), inlineBytes)
		var err error
		if release, err = memory.Responses.Reserve(ctx, read.owner, size); err != nil {
			return LazyResponse{}, err
		}
	}
	releaseCodec, err := memory.Codec.Reserve(ctx, read.owner, budget.EstimateConversion(readBytes, int64(t.MaxOutput)))
	defer releaseCodec()
	var result job.Result
	var truncated bool
	if err == nil {
		result, truncated, err = read.result.Read(ctx, maxStreamBytes)
	}
	if err != nil {
		release()
		return LazyResponse{}, err
	}
	response := t.convertResult(read, result)
	releaseCodec()
	if response.Output != nil && t.job.passThrough {
		response.Truncated = response.Truncated || truncated
		for _, file := range files {
			response.Files = append(response.Files, File{Name: file.Name, Size: int(file.Size)})
		}
		read.output.forwardRemainder(result)
	}
	return reply.NewLazy(response, t.newFileOpener(read.result), release), nil
}

func (t *compiledTool) convertResult(read resultRead, result job.Result) (response Response) {
	if result.Status == RateLimited {
		return Response{Status: RateLimited, Message: result.Message, RetryAfterMS: time.Second.Milliseconds()}
	}
	call := &Call{MaxOutput: t.MaxOutput}
	err := recoverPanic(func() error {
		output, err := t.job.convert(call, read.retained, result)
		if err == nil {
			response = t.newResponse(call, output)
		}
		return err
	})
	if err == nil {
		return response
	}
	if refusal, isRefusal := reply.ConvertRefusal(err); isRefusal {
		return refusal
	}
	if read.onFailure != nil {
		read.onFailure(err)
	}
	return reply.NewInterruptedResponse(job.InternalError)
}

func (t *compiledTool) newFileOpener(result *queue.StoredResult) reply.FileOpener {
	if !t.job.passThrough {
		return nil
	}
	return result.OpenFile
}
