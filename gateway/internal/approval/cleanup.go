package approval

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/glovebox/glovebox/gateway/internal/storage"
)

// The interval between sweeps is Config.TTL, within these bounds. It is how long arguments can outlive their approval.
const (
	minSweepInterval = time.Second
	maxSweepInterval = 30 * time.Second
)

// unreferencedBlob is a blob that no record refers to. It is listed before its upload
// starts and until it is deleted, so no crash leaves a blob that a sweep cannot find.
type unreferencedBlob struct {
	Name string `json:"name"`
	// ReservedUntil is the deadline of the upload. It is zero once the blob must be deleted.
	ReservedUntil time.Time `json:"reserved_until,omitzero"`
}

// discardArguments removes the arguments from r, and lists their blob for deletion.
func (u *userApprovals) discardArguments(r *record) {
	if r.BlobName != "" {
		u.UnreferencedBlobs = append(u.UnreferencedBlobs, unreferencedBlob{Name: r.BlobName})
	}
	r.Arguments = nil
	r.BlobName = ""
}

// takeReservation removes the named blob from UnreferencedBlobs, and returns false if it is not reserved.
func (u *userApprovals) takeReservation(name string) bool {
	initialCount := len(u.UnreferencedBlobs)
	u.UnreferencedBlobs = slices.DeleteFunc(u.UnreferencedBlobs, func(blob unreferencedBlob) bool {
		return blob.Name == name && !blob.ReservedUntil.IsZero()
	})
	return len(u.UnreferencedBlobs) < initialCount
}

// expireEntries applies the expiry of records and of reservations, and reports whether it changed u.
func (u *userApprovals) expireEntries() bool {
	initialCount := len(u.Records)
	u.removeExpiredRecords()
	changed := len(u.Records) < initialCount
	for i, blob := range u.UnreferencedBlobs {
		if !blob.ReservedUntil.IsZero() && time.Now().After(blob.ReservedUntil) {
			u.UnreferencedBlobs[i].ReservedUntil = time.Time{}
			changed = true
		}
	}
	return changed
}

// updateApprovals is Table.Update. It also deletes the arguments of the closed and the expired approvals under key.
func (s *Store) updateApprovals(ctx context.Context, key string, modify func(*userApprovals) error) error {
	var unreferencedBlobs []unreferencedBlob
	err := s.table.Update(ctx, key, func(approvals *userApprovals) error {
		hasExpiredEntries := approvals.expireEntries()
		err := modify(approvals)
		for _, approval := range approvals.Records {
			if !approval.isOpen() {
				approvals.discardArguments(approval)
			}
		}
		unreferencedBlobs = approvals.UnreferencedBlobs
		if hasExpiredEntries && errors.Is(err, storage.ErrSkipWrite) {
			return nil
		}
		return err
	})
	if err != nil {
		return err
	}
	for _, blob := range unreferencedBlobs {
		if !blob.ReservedUntil.IsZero() {
			continue
		}
		if err := s.deleteBlob(ctx, key, blob); err != nil {
			s.logCleanupFailure(ctx, err)
			break
		}
	}
	return nil
}

func (s *Store) deleteBlob(ctx context.Context, key string, blob unreferencedBlob) error {
	ctx, cancel := context.WithTimeout(ctx, storage.RequestTimeout)
	defer cancel()
	if err := s.config.Blobs.Delete(ctx, blob.Name); err != nil {
		return err
	}
	return s.table.Update(ctx, key, func(approvals *userApprovals) error {
		approvals.UnreferencedBlobs = slices.DeleteFunc(approvals.UnreferencedBlobs, func(listed unreferencedBlob) bool {
			return listed.Name == blob.Name
		})
		return nil
	})
}

// cancelReservation deletes the named blob, unless a stored record refers to it.
func (s *Store) cancelReservation(ctx context.Context, key, name string) {
	ctx = context.WithoutCancel(ctx)
	s.logCleanupFailure(ctx, s.updateApprovals(ctx, key, func(approvals *userApprovals) error {
		if approvals.findRecord(func(r *record) bool { return r.BlobName == name }) != nil {
			return storage.ErrSkipWrite
		}
		approvals.takeReservation(name)
		approvals.UnreferencedBlobs = append(approvals.UnreferencedBlobs, unreferencedBlob{Name: name})
		return nil
	}))
}

// runSweeper calls sweepApprovals periodically until ctx ends.
func (s *Store) runSweeper(ctx context.Context) {
	ticks := time.Tick(min(max(s.config.TTL, minSweepInterval), maxSweepInterval))
	for {
		select {
		case <-ticks:
			s.logCleanupFailure(ctx, s.sweepApprovals(ctx))
		case <-ctx.Done():
			return
		}
	}
}

// sweepApprovals deletes the arguments of every user's expired approvals, and retries the failed deletions.
func (s *Store) sweepApprovals(ctx context.Context) error {
	keys, err := s.table.ListKeys(ctx, ">")
	for _, key := range keys {
		// One unreadable record must not keep the other users' arguments.
		err = cmp.Or(err, s.updateApprovals(ctx, key, func(*userApprovals) error { return storage.ErrSkipWrite }))
	}
	return err
}

func (s *Store) logCleanupFailure(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		s.config.Logger.Warn("failed to delete the arguments of closed approvals; the next sweep retries", "error", err)
	}
}
