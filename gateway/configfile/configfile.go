// Package configfile loads the YAML configuration of a gateway that serves the sandbox
// tools. It trusts the file, which the operator writes, but validates every value and
// reports each error with its line number.
package configfile

import (
	"context"
	"crypto/tls"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/gateway/sandbox"
	"github.com/glovebox/glovebox/internal/yamlfile"
)

// DefaultListen is the default listen address. It is on loopback because TLS is off by default.
const DefaultListen = "127.0.0.1:8080"

// ReadMetrics is the permission to read the gateway's Prometheus metrics.
const ReadMetrics = "metrics:read"

// Settings is the validated content of a configuration file, with defaults applied.
type Settings struct {
	// Listen is the address of the HTTP server, as host:port.
	Listen string
	// TLS is nil if the file has no tls section.
	TLS *tls.Config
	// Plaintext allows a non-loopback Listen address without TLS.
	Plaintext bool
	Gateway   gateway.Config
}

// Error is an error in a configuration file. It has the fields File, Line and Reason.
type Error = yamlfile.Error

// Load reads the file at path, and creates the tools from options. If path is empty, it returns the defaults.
func Load(ctx context.Context, path string, options sandbox.Options) (*Settings, error) {
	var doc document
	if path != "" {
		if err := doc.readFile(path); err != nil {
			return nil, err
		}
	}
	c := &converter{path: path}
	settings := c.buildSettings(ctx, doc, options)
	if c.err != nil {
		return nil, c.err
	}
	return settings, nil
}
