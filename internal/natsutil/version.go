package natsutil

import (
	"cmp"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// metadataServerVersion is the stream metadata key in which a stream's leader reports its version.
const metadataServerVersion = "_nats.ver"

// Version is a release series of nats-server.
type Version struct{ Major, Minor int }

func (v Version) String() string { return fmt.Sprintf("%d.%d", v.Major, v.Minor) }

// ServerTooOldError reports a nats-server that would ignore a setting or a header on which a guarantee depends.
type ServerTooOldError struct {
	// ServerName is the server that has ActualVersion.
	ServerName, ActualVersion string
	Required                  Version
}

func (e *ServerTooOldError) Error() string {
	return fmt.Sprintf("nats-server version %s is too old: %v or later is required; upgrade the server named %s",
		e.ActualVersion, e.Required, e.ServerName)
}

// checkServer returns a *ServerTooOldError unless actualVersion is v or later.
func (v Version) checkServer(serverName, actualVersion string) error {
	var actual Version
	_, _ = fmt.Sscanf(actualVersion, "%d.%d", &actual.Major, &actual.Minor) // A malformed version counts as 0.0.
	if cmp.Or(cmp.Compare(actual.Major, v.Major), cmp.Compare(actual.Minor, v.Minor)) >= 0 {
		return nil
	}
	return &ServerTooOldError{ServerName: serverName, ActualVersion: actualVersion, Required: v}
}

// RequireServerVersion checks the connected server. From then on, c and its copies open no stream whose leader is
// older than required, and publish nothing through an older server. Call it before any other method.
func (c *Client) RequireServerVersion(required Version) error {
	c.js.requiredVersion = required
	return c.js.checkConnectedVersion()
}

func (p *guardedPublisher) checkConnectedVersion() error {
	version := p.Conn().ConnectedServerVersion() // It is empty during a reconnection.
	if accepted := p.acceptedVersion.Load(); version == "" || accepted != nil && *accepted == version {
		return nil
	}
	if err := p.requiredVersion.checkServer(p.Conn().ConnectedServerName(), version); err != nil {
		return err
	}
	p.acceptedVersion.Store(new(version))
	return nil
}

// checkLeaderVersion checks the server that evaluates the stream's conditional writes. In a cluster, that need not
// be the connected one.
func (p *guardedPublisher) checkLeaderVersion(info *jetstream.StreamInfo) error {
	if info.Cluster == nil || info.Cluster.Leader == "" || p.requiredVersion == (Version{}) {
		return nil
	}
	version := cmp.Or(info.Config.Metadata[metadataServerVersion], "2.10 or earlier")
	return p.requiredVersion.checkServer(info.Cluster.Leader, version)
}
