// Package failure defines the errors that determine a reply's status. A message
// may contain untrusted text; package document bounds it before it is reported.
package failure

import (
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/glovebox/glovebox/internal/protocol/parsewire"
)

// Error is a parse failure and the status that reports it.
type Error struct {
	// Status is one of the parsewire statuses.
	Status  string
	Message string
	// Fatal is true if the error aborts the whole job, not only the nested file in which it occurred.
	Fatal bool
}

func (e *Error) Error() string { return e.Message }

// NewUnsupported returns an error with status parsewire.Unsupported.
func NewUnsupported(format string, args ...any) error {
	return &Error{Status: parsewire.Unsupported, Message: fmt.Sprintf(format, args...)}
}

// NewFileLimit returns an error with status parsewire.OutputLimit that fails only the current file.
func NewFileLimit(format string, args ...any) error {
	return &Error{Status: parsewire.OutputLimit, Message: fmt.Sprintf(format, args...)}
}

// NewJobLimit returns a fatal error with status parsewire.OutputLimit.
func NewJobLimit(format string, args ...any) error {
	return &Error{Status: parsewire.OutputLimit, Message: fmt.Sprintf(format, args...), Fatal: true}
}

// NewPasswordError returns the error for a file that password does not decrypt.
// The message states only whether password is empty.
func NewPasswordError(password string) error {
	if password == "" {
		return &Error{Status: parsewire.Encrypted, Message: "the file is encrypted, and needs a password"}
	}
	return &Error{Status: parsewire.Encrypted, Message: "the file is encrypted, and the password is wrong"}
}

// NewUnsupportedCipher returns the error for a file encrypted with a scheme that is not implemented.
func NewUnsupportedCipher(scheme string) error {
	message := "the file is encrypted with " + scheme + ", which is not supported; save an unencrypted copy"
	return &Error{Status: parsewire.Encrypted, Message: message}
}

// ClassifyError converts err to an Error. An expired deadline has status
// parsewire.Timeout, and any other error without a status has parsewire.Corrupt.
func ClassifyError(err error) *Error {
	if classified, ok := errors.AsType[*Error](err); ok {
		return classified
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return &Error{Status: parsewire.Timeout, Message: "parsing timed out before the end of the file", Fatal: true}
	}
	return &Error{Status: parsewire.Corrupt, Message: "the file is damaged: " + err.Error()}
}

// CatchPanic calls read and converts a panic to an error. The binary format readers
// index slices with offsets from the file, and rely on Go's bounds checks.
func CatchPanic(read func() error) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case runtime.Error:
			err = errors.New("a record's offset or length is out of bounds")
		default:
			err = fmt.Errorf("%v", cause)
		}
	}()
	return read()
}
