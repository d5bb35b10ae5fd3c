package natsserver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
)

// logAdapter implements server.Logger. It forwards warnings and errors to logger, which may be nil, and records
// the first fatal error, which is the only way that the server reports a failed start.
type logAdapter struct {
	logger        *slog.Logger
	firstFatalErr atomic.Pointer[error]
	hasStarted    atomic.Bool
	// hasWriteError is set once a stream may be unwritable, or may have been skipped at the start.
	hasWriteError atomic.Bool
}

// recoverableErrors are the causes of a write error that can disappear.
var recoverableErrors = []syscall.Errno{syscall.ENOSPC, syscall.EDQUOT, syscall.EMFILE, syscall.ENFILE}

// Noticef discards the message.
func (*logAdapter) Noticef(string, ...any) {}

// Debugf discards the message.
func (*logAdapter) Debugf(string, ...any) {}

// Tracef discards the message.
func (*logAdapter) Tracef(string, ...any) {}

// Warnf logs at slog.LevelWarn.
func (a *logAdapter) Warnf(format string, args ...any) {
	// This warning applies to configuration files, and an embedded server has none.
	if !strings.HasPrefix(format, "Plaintext passwords") {
		a.writeLog(slog.LevelWarn, format, args...)
	}
}

// Errorf logs at slog.LevelError.
func (a *logAdapter) Errorf(format string, args ...any) { a.writeLog(slog.LevelError, format, args...) }

// Fatalf logs at slog.LevelError, and records the first message for getFatalError.
func (a *logAdapter) Fatalf(format string, args ...any) {
	a.firstFatalErr.CompareAndSwap(nil, new(fmt.Errorf(format, args...)))
	a.Errorf(format, args...)
}

func (a *logAdapter) writeLog(level slog.Level, format string, args ...any) {
	if (level == slog.LevelError || !a.hasStarted.Load()) && slices.ContainsFunc(args, isRecoverableFileError) {
		a.hasWriteError.Store(true)
	}
	if a.logger != nil {
		a.logger.Log(context.Background(), level, "NATS server", "detail", fmt.Sprintf(format, args...))
	}
}

func isRecoverableFileError(logArgument any) bool {
	err, _ := logArgument.(error)
	_, isSocketError := errors.AsType[*net.OpError](err)
	errno, _ := errors.AsType[syscall.Errno](err)
	return !isSocketError && slices.Contains(recoverableErrors, errno)
}

func (a *logAdapter) getFatalError() error {
	if err := a.firstFatalErr.Load(); err != nil {
		return *err
	}
	return nil
}
