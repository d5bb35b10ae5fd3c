package natsutil

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"sort"

	"github.com/jellydator/ttlcache/v3"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// indexMetadataKey is the key of an object's encoded chunkIndex in ObjectInfo.Metadata.
	indexMetadataKey = "glovebox-index"
	// maxChunkCount bounds the index of an object that has no stored one.
	maxChunkCount = 1 << 18
	// chunkEntryBytes is the size of a chunkEntry in memory.
	chunkEntryBytes = 24
)

// chunkEntry locates and verifies one chunk.
type chunkEntry struct {
	// sequence is the chunk's stream sequence. The chunks of concurrent uploads interleave.
	sequence uint64
	// endOffset is the object offset that follows the chunk's last byte.
	endOffset int64
	checksum  uint32
}

// chunkIndex lists the chunks of an object, in order.
type chunkIndex []chunkEntry

func computeChecksum(data []byte) uint32 {
	return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli))
}

// findChunk returns the index of the chunk that contains offset.
func (x chunkIndex) findChunk(offset int64) int {
	return sort.Search(len(x), func(i int) bool { return x[i].endOffset > offset })
}

// getStartOffset returns the offset of chunk i. For len(x), that is the object's size.
func (x chunkIndex) getStartOffset(i int) int64 {
	if i == 0 {
		return 0
	}
	return x[i-1].endOffset
}

func (x chunkIndex) getSize(i int) int64 { return x[i].endOffset - x.getStartOffset(i) }

func (x chunkIndex) appendChunk(sequence uint64, data []byte) chunkIndex {
	endOffset := x.getStartOffset(len(x)) + int64(len(data))
	return append(x, chunkEntry{sequence: sequence, endOffset: endOffset, checksum: computeChecksum(data)})
}

// encodeIndex returns, in base64, the checksum of uploadID and then three uvarints for each chunk:
// the increase of the sequence, the size and the checksum.
func encodeIndex(uploadID string, index chunkIndex) string {
	encoded := binary.BigEndian.AppendUint32(nil, computeChecksum([]byte(uploadID)))
	var previous chunkEntry
	for _, entry := range index {
		encoded = binary.AppendUvarint(encoded, entry.sequence-previous.sequence)
		encoded = binary.AppendUvarint(encoded, uint64(entry.endOffset-previous.endOffset))
		encoded = binary.AppendUvarint(encoded, uint64(entry.checksum))
		previous = entry
	}
	return base64.StdEncoding.EncodeToString(encoded)
}

// decodeIndex returns the index in info, or nil if there is none that describes this upload.
// A client that copies an object also copies its metadata, and so the index of another upload.
func decodeIndex(info jetstream.ObjectInfo) (index chunkIndex) {
	encoded, err := base64.StdEncoding.DecodeString(info.Metadata[indexMetadataKey])
	encoded, found := bytes.CutPrefix(encoded, binary.BigEndian.AppendUint32(nil, computeChecksum([]byte(info.NUID))))
	if err != nil || !found {
		return nil
	}
	var entry chunkEntry
	for reader := bytes.NewReader(encoded); reader.Len() > 0; {
		sequenceIncrease, sequenceErr := binary.ReadUvarint(reader)
		size, sizeErr := binary.ReadUvarint(reader)
		checksum, checksumErr := binary.ReadUvarint(reader)
		if sequenceErr != nil || sizeErr != nil || checksumErr != nil || size == 0 || size > maxChunkBytes {
			return nil
		}
		entry = chunkEntry{entry.sequence + sequenceIncrease, entry.endOffset + int64(size), uint32(checksum)}
		index = append(index, entry)
	}
	if uint64(entry.endOffset) != info.Size {
		return nil
	}
	return index
}

// loadScannedIndex is scanChunks with a cache. After an error, the index is nil.
func (b *Bucket) loadScannedIndex(
	ctx context.Context, stream jetstream.Stream, info jetstream.ObjectInfo,
) (chunkIndex, error) {
	if cached := b.scannedIndexes.Get(info.NUID); cached != nil {
		return cached.Value(), nil
	}
	index, err := b.scanChunks(ctx, stream, info)
	if err != nil {
		return nil, err
	}
	b.scannedIndexes.Set(info.NUID, index, ttlcache.NoTTL)
	return index, nil
}

// scanChunks builds the index of an object that has none. Only the digest of the whole content can verify such
// an object, so it reads every chunk, one at a time.
func (b *Bucket) scanChunks(
	ctx context.Context, stream jetstream.Stream, info jetstream.ObjectInfo,
) (index chunkIndex, err error) {
	digest := sha256.New()
	request := messageRequest{Sequence: 1, NextForSubject: formatChunkSubject(b.name, info.NUID)}
	for uint64(index.getStartOffset(len(index))) < info.Size {
		if len(index) == maxChunkCount {
			return nil, fmt.Errorf("the object has more than %d chunks", maxChunkCount)
		}
		msg, err := b.fetchMessage(ctx, stream, request)
		if err != nil {
			return nil, err
		}
		digest.Write(msg.Data)
		index = index.appendChunk(msg.Sequence, msg.Data)
		request.Sequence = msg.Sequence + 1
	}
	if uint64(index.getStartOffset(len(index))) != info.Size {
		return nil, fmt.Errorf("%w: the chunks exceed the size of %d bytes", jetstream.ErrDigestMismatch, info.Size)
	}
	return index, verifyDigest(info, digest)
}
