package runner

import (
	"strings"
	"sync"
)

const maxDiagnosticBytes = 2000

// DiagnosticsBuffer retains the last maxDiagnosticBytes that an engine's own
// processes write to stderr. No job can write to that descriptor.
type DiagnosticsBuffer struct {
	mutex sync.Mutex
	tail  []byte
}

// Write implements io.Writer.
func (d *DiagnosticsBuffer) Write(p []byte) (int, error) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.tail = append(d.tail, p...)
	d.tail = d.tail[max(len(d.tail)-maxDiagnosticBytes, 0):]
	return len(p), nil
}

// String returns the retained text without surrounding whitespace.
func (d *DiagnosticsBuffer) String() string {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return strings.TrimSpace(string(d.tail))
}
