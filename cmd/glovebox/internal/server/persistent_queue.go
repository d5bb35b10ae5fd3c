package server

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats.go"

	"github.com/glovebox/glovebox/internal/natsserver"
	"github.com/glovebox/glovebox/internal/natsutil"
	"github.com/glovebox/glovebox/queue"
)

// directoryLock is the exclusive lock of a data directory.
type directoryLock struct {
	directory DataDirectory
	fileLock  *flock.Flock
}

// Close removes contact.json and then releases the lock.
func (l *directoryLock) Close() {
	l.directory.removeContact()
	l.fileLock.Close()
}

// startQueue starts an embedded queue in the locked directory. The queue takes
// ownership of l. On failure, l is released.
func (l *directoryLock) startQueue(
	ctx context.Context, config natsserver.Config, settings queue.Settings, options ...nats.Option,
) (_ *persistentQueue, err error) {
	defer func() {
		if err != nil {
			l.Close()
		}
	}()
	if settings.Prefix == "" {
		if settings.Prefix, err = l.directory.readPrefix(); err != nil {
			return nil, err
		}
	}
	config.DataDirectory = l.directory.joinPath(natsDirectoryName)
	embedded, err := startEmbeddedQueue(ctx, config, settings, options...)
	if err != nil {
		return nil, err
	}
	return &persistentQueue{embeddedQueue: embedded, lock: l}, nil
}

// persistentQueue is an embeddedQueue that is stored in a locked data directory.
type persistentQueue struct {
	*embeddedQueue
	lock *directoryLock
}

// Close stops the queue and then releases the lock.
func (q *persistentQueue) Close() {
	q.embeddedQueue.Close()
	q.lock.Close()
}

// raiseResultTTL makes results last as long as the calls that refer to them, unless the settings have a ResultTTL.
// configuredRetention may be 0. It can replace q.client, so call it before that is used.
func (q *persistentQueue) raiseResultTTL(ctx context.Context, configuredRetention time.Duration) error {
	if q.settings.ResultTTL != 0 {
		return nil
	}
	retention, err := q.resolveCallRetention(ctx, configuredRetention)
	if err != nil {
		return err
	}
	if currentTTL, err := q.client.FetchResultTTL(ctx); err != nil || currentTTL >= retention {
		return err
	}
	settings := q.settings
	settings.ResultTTL = retention
	client, err := q.connectClient(ctx, settings)
	if err != nil {
		return err
	}
	q.client.Close()
	q.client = client
	return nil
}

// resolveCallRetention returns configured, else the retention of the stored calls, else 0.
func (q *persistentQueue) resolveCallRetention(ctx context.Context, configured time.Duration) (time.Duration, error) {
	if configured != 0 {
		return configured, nil
	}
	client, err := natsutil.NewClient(q.client.Conn())
	if err != nil {
		return 0, err
	}
	calls, err := client.FindStream(ctx, strings.ToUpper(cmp.Or(q.settings.Prefix, queue.DefaultPrefix))+"_GATEWAY_CALLS")
	if calls == nil {
		return 0, err
	}
	return calls.CachedInfo().Config.MaxAge, nil
}
