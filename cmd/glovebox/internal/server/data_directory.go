package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/gofrs/flock"
	"github.com/nats-io/nats.go"

	"github.com/glovebox/glovebox/internal/natsserver"
	"github.com/glovebox/glovebox/queue"
)

// Names inside a data directory. They are part of the stored format.
const (
	lockFileName      = "lock"
	contactFileName   = "contact.json"
	natsDirectoryName = "nats"
	prefixFileName    = "prefix"
)

const (
	// lockTimeout is long enough for a server to start, or for a short command to release the lock.
	lockTimeout       = 10 * time.Second
	lockRetryInterval = 25 * time.Millisecond
	natsUser          = "operator"
	// reconnectWait is short, because the server restarts itself after a write error.
	reconnectWait = 250 * time.Millisecond
)

// DataDirectory is the path of the directory that stores the queue and the
// gateway's state. Any user who can read it has operator privileges.
type DataDirectory string

// Contact is the content of contact.json: the endpoints of the server that
// holds a data directory's lock. It is valid only while that server runs.
type Contact struct {
	NATSURL      string `json:"nats"`
	NATSPassword string `json:"password"`
	Prefix       string `json:"prefix,omitempty"`
	GatewayURL   string `json:"url,omitempty"`
}

// Connection is a connection to the NATS server of a data directory.
type Connection struct {
	Conn *nats.Conn
	// Settings are those passed to JoinServer. An empty Prefix is replaced by that of the directory.
	Settings queue.Settings

	release func()
}

// Close closes the connection. If JoinServer started a server, Close also stops it and unlocks the directory.
func (c *Connection) Close() { c.release() }

// IsUninitialized reports whether the lock file is absent, which means that no command has stored state in d.
func (d DataDirectory) IsUninitialized() bool {
	_, err := os.Stat(d.joinPath(lockFileName))
	return errors.Is(err, fs.ErrNotExist)
}

// ReadContact reads contact.json. The file is absent if no server has started on d, or after a clean shutdown.
func (d DataDirectory) ReadContact() (Contact, error) {
	data, err := os.ReadFile(d.joinPath(contactFileName))
	if err != nil {
		return Contact{}, err
	}
	var contact Contact
	if err := json.Unmarshal(data, &contact); err != nil {
		return Contact{}, fmt.Errorf("decode %s: %w", d.joinPath(contactFileName), err)
	}
	return contact, nil
}

// JoinServer connects to the server that is running on d. If there is none, it locks
// d, creating it if necessary, and starts a server with no listening port.
func (d DataDirectory) JoinServer(
	ctx context.Context, settings queue.Settings, log *slog.Logger,
) (*Connection, error) {
	operatorAccess := natsserver.WithOperatorAccess(d.joinPath(natsDirectoryName))
	var conn *nats.Conn
	tryConnect := func() bool {
		contact, err := d.ReadContact()
		if err != nil {
			return false
		}
		conn, err = nats.Connect(contact.NATSURL,
			nats.UserInfo(natsUser, contact.NATSPassword), nats.ReconnectWait(reconnectWait), operatorAccess)
		if err == nil {
			settings.Prefix = cmp.Or(settings.Prefix, contact.Prefix)
		}
		return err == nil
	}
	lock, err := d.acquireLock(ctx, tryConnect)
	if err != nil {
		return nil, err
	}
	if lock == nil {
		return &Connection{Conn: conn, Settings: settings, release: conn.Close}, nil
	}
	persistent, err := lock.startQueue(ctx, natsserver.Config{Logger: log}, settings, operatorAccess)
	if err != nil {
		return nil, err
	}
	return &Connection{Conn: persistent.client.Conn(), Settings: persistent.settings, release: persistent.Close}, nil
}

// startSharedQueue locks d and starts a NATS server on it. The server listens on
// loopback, and its address and password are written to contact.json for JoinServer.
func (d DataDirectory) startSharedQueue(
	ctx context.Context, settings queue.Settings, gatewayURL string, log *slog.Logger,
) (*persistentQueue, error) {
	lock, err := d.acquireLock(ctx, nil)
	if err != nil {
		return nil, err
	}
	password := rand.Text()
	config := natsserver.Config{Listen: "127.0.0.1:0", User: natsUser, Password: password, Logger: log}
	persistent, err := lock.startQueue(ctx, config, settings)
	if err != nil {
		return nil, err
	}
	err = d.writeContact(Contact{
		NATSURL:      persistent.natsServer.URL(),
		NATSPassword: password,
		Prefix:       persistent.settings.Prefix,
		GatewayURL:   gatewayURL,
	})
	if err == nil {
		err = d.writePrefix(persistent.settings.Prefix)
	}
	if err != nil {
		persistent.Close()
		return nil, err
	}
	return persistent, nil
}

// acquireLock creates d and waits up to lockTimeout for its lock. While another process holds the
// lock, it calls tryConnect, which may be nil. If that returns true, acquireLock returns a nil lock.
func (d DataDirectory) acquireLock(ctx context.Context, tryConnect func() bool) (*directoryLock, error) {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return nil, &ConfigError{Err: err}
	}
	fileLock := flock.New(d.joinPath(lockFileName))
	tryLock := func() (*directoryLock, error) {
		if err := ctx.Err(); err != nil {
			return nil, backoff.Permanent(err)
		}
		acquired, err := fileLock.TryLock()
		switch {
		case err != nil:
			return nil, backoff.Permanent(err)
		case acquired:
			d.removeContact() // A killed server leaves a stale contact.json.
			return &directoryLock{directory: d, fileLock: fileLock}, nil
		case tryConnect != nil && tryConnect():
			return nil, nil
		}
		return nil, &DirectoryLockedError{Directory: d}
	}
	lock, err := backoff.Retry(ctx, tryLock,
		backoff.WithBackOff(backoff.NewConstantBackOff(lockRetryInterval)), backoff.WithMaxElapsedTime(lockTimeout))
	return lock, backoff.LastError(err)
}

func (d DataDirectory) writeContact(contact Contact) error {
	data, err := json.Marshal(contact)
	if err != nil {
		return fmt.Errorf("encode %s: %w", contactFileName, err)
	}
	return os.WriteFile(d.joinPath(contactFileName), data, 0o600)
}

// readPrefix returns the prefix of the last server that was given one, or "".
func (d DataDirectory) readPrefix() (string, error) {
	prefix, err := os.ReadFile(d.joinPath(prefixFileName))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return string(prefix), err
}

func (d DataDirectory) writePrefix(prefix string) error {
	if stored, err := d.readPrefix(); err == nil && stored == prefix {
		return nil
	}
	return os.WriteFile(d.joinPath(prefixFileName), []byte(prefix), 0o600)
}

func (d DataDirectory) removeContact() { os.Remove(d.joinPath(contactFileName)) }

func (d DataDirectory) joinPath(name string) string { return filepath.Join(string(d), name) }
