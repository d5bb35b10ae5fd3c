package queue

import (
	"hash/crc32"
	"strconv"

	"github.com/nats-io/nats.go"

	"github.com/glovebox/glovebox/internal/jobstore"
	"github.com/glovebox/glovebox/job"
)

// maxBufferedChunks is the capacity of the live output channel. Further chunks are dropped so that they never
// block the job, and the caller gets their bytes from the stored result.
const maxBufferedChunks = 256

// outputReceiver forwards the contiguous prefix of one delivery's live output, and then the remainder from the result.
type outputReceiver struct {
	onOutput       job.OutputFunc
	deliveryID     string
	stdout, stderr forwardedPrefix
}

// forwardedPrefix describes the bytes of one stream that onOutput has received.
type forwardedPrefix struct {
	size     int
	checksum uint32
}

// forwardChunk calls onOutput, unless chunk is from another delivery or is not at the next offset.
func (r *outputReceiver) forwardChunk(chunk *nats.Msg) {
	stream := job.Stdout
	prefix := &r.stdout
	if chunk.Header.Get(jobstore.HeaderStream) == string(job.Stderr) {
		stream = job.Stderr
		prefix = &r.stderr
	}
	deliveryID := chunk.Header.Get(jobstore.HeaderDelivery)
	if r.deliveryID != "" && deliveryID != r.deliveryID {
		return
	}
	if chunk.Header.Get(jobstore.HeaderOffset) != strconv.Itoa(prefix.size) {
		return
	}
	r.deliveryID = deliveryID
	prefix.size += len(chunk.Data)
	prefix.checksum = crc32.Update(prefix.checksum, crc32.IEEETable, chunk.Data)
	r.onOutput(stream, chunk.Data)
}

// forwardRemainder calls onOutput with the parts of result's streams that it has not received.
func (r *outputReceiver) forwardRemainder(result job.Result) {
	if remainder := r.stdout.getRemainder(result.Stdout); len(remainder) > 0 {
		r.onOutput(job.Stdout, remainder)
	}
	if remainder := r.stderr.getRemainder(result.Stderr); len(remainder) > 0 {
		r.onOutput(job.Stderr, remainder)
	}
}

// getRemainder returns the bytes of stored that follow p, or all of stored if it does not start with p.
func (p forwardedPrefix) getRemainder(stored []byte) []byte {
	if p.size <= len(stored) && crc32.ChecksumIEEE(stored[:p.size]) == p.checksum {
		return stored[p.size:]
	}
	return stored
}
