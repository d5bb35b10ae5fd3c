package runner

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/glovebox/glovebox/internal/protocol/frame"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/job/pathset"
)

const (
	maxWarnings     = 32
	maxMessageRunes = 400
)

// fileReceiver receives a job's output files from an untrusted guest, and validates their names and sizes.
type fileReceiver struct {
	files     job.Files
	warnings  []string
	truncated bool
}

// requestFiles receives the files at or under path that are not unchanged inputs.
func (r *fileReceiver) requestFiles(conn *frame.Conn, path string, maxTotalSize job.Size) error {
	conn.WriteMessage(frame.KindCollect,
		&frame.Collect{Path: path, MaxBytes: int64(maxTotalSize), MaxFileCount: job.MaxFiles})
	r.files = job.Files{}
	isComplete, err := receiveReply(conn, replyHandler{
		maxBytes: int64(maxTotalSize), maxFileCount: job.MaxFiles, addFile: r.addFile, addWarning: r.addWarning,
	})
	r.truncated = err == nil && !isComplete
	if r.files.Validate() != nil { // No real file system has a path that is both a file and a directory.
		r.files = nil
		return errInvalidFrame
	}
	return err
}

func (r *fileReceiver) addFile(header frame.File, content []byte) {
	if err := job.ValidatePath(header.Name); err != nil {
		r.addWarning(fmt.Sprintf("%.80q was not returned: its name %v", header.Name, err))
	} else {
		r.files[header.Name] = content
	}
}

func (r *fileReceiver) addWarning(text string) {
	if text = sanitizeMessage(text); len(r.warnings) < maxWarnings && !slices.Contains(r.warnings, text) {
		r.warnings = append(r.warnings, text)
	}
}

// sanitizeMessage truncates untrusted text, and makes it one line without control characters.
func sanitizeMessage(text string) string {
	return strings.Map(func(c rune) rune {
		switch {
		case unicode.IsSpace(c):
			return ' '
		case unicode.IsControl(c):
			return -1
		default:
			return c
		}
	}, fmt.Sprintf("%.*s", maxMessageRunes, strings.TrimSpace(text)))
}

// fileMerger accumulates the files of a job's cases. A later case's file replaces an earlier one's.
type fileMerger struct {
	fileReceiver
	maxTotalSize, totalSize job.Size
	// paths holds the keys of files.
	paths pathset.Set
}

func newFileMerger(maxTotalSize job.Size) *fileMerger {
	return &fileMerger{files: job.Files{}, maxTotalSize: maxTotalSize}
}

func (m *fileMerger) mergeFiles(received fileReceiver) {
	for _, warning := range received.warnings {
		m.addWarning(warning)
	}
	for _, name := range slices.Sorted(maps.Keys(received.files)) {
		previous, exists := m.files[name]
		newSize := m.totalSize + job.Size(len(received.files[name])-len(previous))
		_, hasCollision := m.paths.FindCollision(name)
		switch {
		case hasCollision:
			m.addWarning(fmt.Sprintf("%.80q was not returned: its path collides with a file of an earlier case", name))
		case newSize > m.maxTotalSize || !exists && len(m.files) == job.MaxFiles:
			m.truncated = true
			m.addWarning(fmt.Sprintf("%.80q was not returned: the files of all cases exceed the file_output limit", name))
		default:
			m.files[name] = received.files[name]
			m.totalSize = newSize
			m.paths.Add(name)
		}
	}
}
