package natsserver

import (
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/glovebox/glovebox/internal/natsutil"
)

// writeClass orders the writes by how full the disk is when they are refused.
type writeClass int

const (
	// classNewJob is refused first, so that the accepted jobs have room for their results.
	classNewJob writeClass = iota
	// classResult leaves the margin and the reserve.
	classResult
	// classTerminalRecord is refused with classResult, and is then retried: its job would otherwise run again.
	classTerminalRecord
	// classRecord, such as an audit record or a cancellation, can use half of the reserve.
	classRecord
	// classEssential, such as a key's revocation, can use all of it.
	classEssential
)

// classifyWrite returns the class of a subject of the queue or of the gateway.
func classifyWrite(subject string) writeClass {
	prefix, remainder, _ := strings.Cut(subject, ".")
	kind, remainder, _ := strings.Cut(remainder, ".")
	if kind == "gateway" {
		kind, _, _ = strings.Cut(remainder, ".")
	}
	switch {
	case kind == "jobs", prefix == "$O" && strings.HasSuffix(kind, "_INPUTS"):
		return classNewJob
	case kind == "results":
		return classTerminalRecord
	case kind == "attempts", kind == "calls", kind == "approvals", prefix == "$O":
		return classResult
	case kind == "users", kind == "replicas":
		return classEssential
	}
	return classRecord
}

// diskGuard implements natsutil.DiskGuard for a data directory.
type diskGuard struct {
	reserve reserveFile
	// isOperator makes every record essential.
	isOperator bool
}

// WithOperatorAccess returns the connection option for an operator's command on the server in dataDirectory.
// Its keys and audit records can use the disk space that the server keeps in reserve.
func WithOperatorAccess(dataDirectory string) nats.Option {
	return natsutil.WithDiskGuard(diskGuard{reserve: reserveFile{dataDirectory}, isOperator: true})
}

// AdmitWrite implements natsutil.DiskGuard.
func (g diskGuard) AdmitWrite(subject string, size int) error {
	class := classifyWrite(subject)
	if class == classEssential || class == classRecord && g.isOperator {
		// The write is sent in any case: root can use blocks that do not count as free.
		g.reserve.releaseWorkingSpace(false)
		return nil
	}
	if class == classRecord {
		if !g.reserve.releaseWorkingSpace(true) {
			return fmt.Errorf("%w: the remaining space is reserved for revoking keys", natsutil.ErrDiskFull)
		}
		return nil
	}
	space, ok := getDiskSpace(g.reserve.directory)
	requiredBytes := int64(size) + space.computeMarginBytes()
	if class == classNewJob {
		requiredBytes += space.computeMarginBytes()
	}
	if !ok || space.freeBytes >= requiredBytes+space.computeReserveBytes() {
		return nil
	}
	requiredBytes += max(space.computeReserveBytes()-g.reserve.getSize(), 0)
	if space.freeBytes >= requiredBytes {
		return nil
	}
	err := fmt.Errorf("%w: the data directory has %d MiB free, and needs %d MiB",
		natsutil.ErrDiskFull, space.freeBytes>>20, (requiredBytes-1)>>20+1)
	if class == classTerminalRecord {
		return fmt.Errorf("%w: %w", natsutil.ErrTransient, err)
	}
	return err
}

// CountAvailableBytes implements natsutil.DiskGuard.
func (g diskGuard) CountAvailableBytes() (availableBytes int64, ok bool) {
	space, ok := getDiskSpace(g.reserve.directory)
	unavailableBytes := 2*space.computeMarginBytes() + space.computeReserveBytes() - g.reserve.getSize()
	return max(space.freeBytes-unavailableBytes, 0), ok
}

// temporaryDiskGuard implements natsutil.DiskGuard for an ephemeral server, whose queue sizes itself to fit.
type temporaryDiskGuard struct{ directory string }

// AdmitWrite implements natsutil.DiskGuard.
func (temporaryDiskGuard) AdmitWrite(string, int) error { return nil }

// CountAvailableBytes implements natsutil.DiskGuard.
func (g temporaryDiskGuard) CountAvailableBytes() (availableBytes int64, ok bool) {
	space, ok := getDiskSpace(g.directory)
	return space.freeBytes, ok
}
