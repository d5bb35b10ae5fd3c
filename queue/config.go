package queue

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/glovebox/glovebox/internal/jobstore"
)

// Defaults for a new queue.
const (
	DefaultPrefix    = jobstore.DefaultPrefix    // "glovebox"
	DefaultResultTTL = jobstore.DefaultResultTTL // 24 hours
	DefaultMaxQueued = jobstore.DefaultMaxQueued // 1,000,000 jobs
)

// Role selects a connection's reply subjects, _INBOX.ROLE.>, so that NATS
// permissions can keep one role from reading the replies to another.
type Role string

// The values of Role.
const (
	RoleCaller  Role = "caller"
	RoleWorker  Role = "worker"
	RoleGateway Role = "gateway"
)

// Config holds the NATS connection parameters and the queue's settings.
type Config struct {
	// URL is a comma-separated list of servers. Each may include user:password@ or token@.
	URL string
	// CredsFile is the path of a NATS .creds file, and NKeyFile that of an nkey seed. At most one may be set.
	CredsFile, NKeyFile string
	// TLSCA is a PEM file of trusted certificate authorities. TLSCert and TLSKey are the client certificate
	// and its key. If any of them is set, TLS is required.
	TLSCA, TLSCert, TLSKey string
	// Role defaults to RoleCaller. Set it if the connection is also for a worker or a gateway.
	Role Role

	Settings
}

// Settings configure the queue's streams. A zero field leaves an existing queue unchanged, and gives a new queue
// the default. Any other value applies to both.
type Settings struct {
	// Prefix starts every subject and stream name, so that several queues can share an account.
	Prefix string
	// Replicas defaults to 3 on a cluster and 1 on a single server.
	Replicas int
	// ResultTTL is the retention period of results, and therefore the idempotency period of an ID.
	ResultTTL time.Duration
	// MaxQueued limits the number of jobs that are queued or running.
	MaxQueued int64
	// Ephemeral creates the queue in the server's memory, and retains only the newest results.
	// It is for an embedded server that exits with its only caller.
	Ephemeral bool
}

func (c Config) buildNATSOptions() ([]nats.Option, error) {
	options := []nats.Option{
		nats.Name("glovebox"),
		nats.CustomInboxPrefix(nats.InboxPrefix + string(cmp.Or(c.Role, RoleCaller))),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(250 * time.Millisecond),
		nats.PingInterval(5 * time.Second),
		// The default handler prints to stderr. Each request returns its own error.
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
	}
	if c.CredsFile != "" && c.NKeyFile != "" {
		return nil, errors.New("set either a NATS credentials file or an nkey seed file, not both")
	}
	if c.CredsFile != "" {
		options = append(options, nats.UserCredentials(c.CredsFile))
	}
	if c.NKeyFile != "" {
		nkeyOption, err := nats.NkeyOptionFromSeed(c.NKeyFile)
		if err != nil {
			return nil, fmt.Errorf("read the nkey seed %s: %w", c.NKeyFile, err)
		}
		options = append(options, nkeyOption)
	}
	if (c.TLSCert == "") != (c.TLSKey == "") {
		return nil, errors.New("a TLS client certificate and its key must be set together")
	}
	if c.TLSCA != "" {
		options = append(options, nats.RootCAs(c.TLSCA))
	}
	if c.TLSCert != "" {
		options = append(options, nats.ClientCert(c.TLSCert, c.TLSKey))
	}
	return options, nil
}
