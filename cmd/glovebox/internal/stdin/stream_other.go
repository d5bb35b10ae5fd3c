//go:build !linux

package stdin

import (
	"bufio"
	"os"
)

// streamSource is a pipe or socket on a platform without tee(2). It is Idle until
// the first byte or EOF, and consumes the whole input.
type streamSource struct {
	consumingSource
	firstReadDone chan struct{}
}

func openStream(file *os.File, _ bool, read ReadFunc) Source {
	reader := bufio.NewReader(file)
	s := streamSource{consumingSource{reader, read}, make(chan struct{})}
	// A read of stdin cannot be interrupted, so this goroutine may run until the process exits.
	go func() {
		defer close(s.firstReadDone)
		_, _ = reader.Peek(1) // ReadAll gets the same error.
	}()
	return s
}

// State implements Source.
func (s streamSource) State() State {
	select {
	case <-s.firstReadDone:
		return Complete
	default:
		return Idle
	}
}

// ReadAll implements Source.
func (s streamSource) ReadAll() ([]byte, error) {
	<-s.firstReadDone
	return s.consumingSource.ReadAll()
}
