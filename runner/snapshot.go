package runner

import (
	"maps"
	"strings"

	"github.com/glovebox/glovebox/internal/protocol"
	"github.com/glovebox/glovebox/internal/protocol/frame"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/profiles"
)

const (
	maxSnapshotSize    = 256 * job.MiB
	maxSnapshotEntries = 100_000
)

// snapshot is what a build changed in its container, parents first. It is untrusted. The
// host only keeps it in memory, and sends it to another container of the same program.
type snapshot []snapshotEntry

type snapshotEntry struct {
	header  frame.File
	content []byte
}

// requestSnapshot records a checkpoint in the guest and receives its snapshot, unless that is too large.
func requestSnapshot(conn *frame.Conn) (entries snapshot, isComplete bool, err error) {
	conn.WriteMessage(frame.KindCheckpoint, &frame.Checkpoint{MaxExportBytes: int64(maxSnapshotSize)})
	isComplete, err = receiveReply(conn, replyHandler{
		maxBytes: int64(maxSnapshotSize), maxFileCount: maxSnapshotEntries,
		addFile: func(header frame.File, content []byte) { entries = append(entries, snapshotEntry{header, content}) },
	})
	return entries, isComplete, err
}

// writeWithInputs buffers the frames that give a new container the state after the build.
func (s snapshot) writeWithInputs(conn *frame.Conn, inputs job.Files) {
	if len(s) > 0 {
		inputs = maps.Clone(inputs)
	}
	for _, entry := range s {
		delete(inputs, strings.TrimPrefix(entry.header.Name, protocol.WorkDir+"/"))
	}
	writeFiles(conn, inputs)
	for _, entry := range s {
		if entry.header.Mode != frame.ModeDeleted {
			conn.WriteMessage(frame.KindFile, &entry.header)
			writeData(conn, entry.content)
		}
	}
}

// addUsage returns limits with Disk and Inodes raised by what s occupies under mountPoint.
func (s snapshot) addUsage(mountPoint string, limits job.Limits) job.Limits {
	for _, entry := range s {
		if strings.HasPrefix(entry.header.Name, mountPoint+"/") && entry.header.Mode != frame.ModeDeleted {
			limits.Disk += profiles.ComputeAllocatedSize(entry.content)
			limits.Inodes++
		}
	}
	return limits
}
