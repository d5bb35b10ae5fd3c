// Package audit writes and queries the gateway's append-only audit log.
//
// It trusts NATS, and trusts its callers to check permissions and to put no
// arguments, output or secrets in a Record.
package audit

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/gateway/internal/auth"
	"github.com/glovebox/glovebox/gateway/internal/digest"
	"github.com/glovebox/glovebox/gateway/internal/storage"
	"github.com/glovebox/glovebox/internal/natsutil"
)

// Log is the audit stream. A record's subject contains the hashes of its tenant and user.
type Log struct {
	client        *natsutil.Client
	stream        jetstream.Stream
	subjectPrefix string
}

// OpenLog provisions the audit stream, which keeps records for retention.
func OpenLog(ctx context.Context, backend *storage.Backend, retention time.Duration) (*Log, error) {
	const name = "audit"
	config := backend.NewStreamConfig(name, retention)
	config.MaxMsgsPerSubject = -1
	config.DenyDelete = true
	config.DenyPurge = true
	stream, err := backend.OpenStream(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("open the audit log: %w", err)
	}
	return &Log{client: backend.Client(), stream: stream, subjectPrefix: backend.FormatSubject(name) + "."}, nil
}

// AppendRecord stores record with the current time and with the tenant, user and key id of id.
// NATS discards a second EventOutcome of the same Execution within the stream's duplicate window.
func (l *Log) AppendRecord(ctx context.Context, id auth.Identity, record Record) error {
	record.Time = time.Now().UTC()
	record.Tenant = id.Tenant
	record.User = id.User
	record.KeyID = id.KeyID
	data, err := storage.EncodeRecord(record)
	if err != nil {
		return err
	}
	subject := l.subjectPrefix + digest.NewSubjectToken(id.Tenant) + "." + digest.NewSubjectToken(id.User)
	var options []jetstream.PublishOpt
	if record.Execution != "" && record.Event == EventOutcome {
		options = append(options, jetstream.WithMsgID(record.Execution))
	}
	if _, err := l.client.PublishMessage(ctx, &nats.Msg{Subject: subject, Data: data}, options...); err != nil {
		return fmt.Errorf("write the audit log: %w", err)
	}
	return nil
}

// VisitRecords calls visit for each record that matches query, oldest first. Unless it returns an
// error, it has read every record that existed when it started and has not expired.
func (l *Log) VisitRecords(ctx context.Context, query Query, visit func(Record) error) error {
	if err := query.Validate(); err != nil {
		return err
	}
	var newest []Record
	err := l.scanStream(ctx, query, func(record Record) error {
		switch {
		case !query.matchesRecord(record):
		case query.Last > 0:
			newest = append(newest[max(0, len(newest)-query.Last+1):], record)
		default:
			return visit(record)
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, record := range newest {
		if err := visit(record); err != nil {
			return err
		}
	}
	return nil
}
