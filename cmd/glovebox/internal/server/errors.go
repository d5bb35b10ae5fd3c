package server

import (
	"errors"
	"fmt"
)

var (
	// ErrUnsupportedPlatform is returned by a build that has no container engine.
	ErrUnsupportedPlatform = errors.New("running jobs requires Linux and a build with cgo")
	// ErrNoImages is returned if the image of every profile of a worker is missing.
	ErrNoImages = errors.New("no profile has a built image")
)

// ConfigError reports an unusable gateway configuration file or data directory path.
type ConfigError struct{ Err error }

func (e *ConfigError) Error() string { return e.Err.Error() }
func (e *ConfigError) Unwrap() error { return e.Err }

// ConnectionClosedError reports that a NATS connection has closed and will not reconnect. Cause may be nil.
type ConnectionClosedError struct{ Cause error }

func (e *ConnectionClosedError) Error() string {
	if e.Cause == nil {
		return "the NATS connection is permanently closed"
	}
	return "the NATS connection is permanently closed: " + e.Cause.Error()
}
func (e *ConnectionClosedError) Unwrap() error { return e.Cause }

// DirectoryLockedError reports that another process holds the lock of a data directory.
type DirectoryLockedError struct{ Directory DataDirectory }

func (e *DirectoryLockedError) Error() string {
	return fmt.Sprintf("data directory %s is in use by another glovebox process", e.Directory)
}

// InvalidAddressError reports a gateway listen address that is not host:port.
type InvalidAddressError struct{ Address string }

func (e *InvalidAddressError) Error() string {
	return fmt.Sprintf("listen address %q is not host:port", e.Address)
}

// PlaintextError reports a non-loopback gateway listen address with neither TLS nor explicit plaintext.
type PlaintextError struct{ Address string }

func (e *PlaintextError) Error() string {
	return fmt.Sprintf("listen address %s is not loopback and has no TLS, so API keys would be sent in the clear",
		e.Address)
}

// GatewayListenError reports a failure to bind the gateway's listen address.
type GatewayListenError struct{ Err error }

func (e *GatewayListenError) Error() string { return e.Err.Error() }
func (e *GatewayListenError) Unwrap() error { return e.Err }

// MetricsListenError reports a failure to bind a worker's metrics address.
type MetricsListenError struct{ Err error }

func (e *MetricsListenError) Error() string { return e.Err.Error() }
func (e *MetricsListenError) Unwrap() error { return e.Err }
