//go:build linux

package store

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"os"
	"path/filepath"

	"github.com/opencontainers/go-digest"
)

// refRecord is the stored record of the image that Ref last resolved to.
type refRecord struct {
	Ref string        `json:"ref"`
	ID  digest.Digest `json:"id"`
	// Fingerprint is derived from an archive's file metadata, so a cache hit does not read the archive.
	Fingerprint string `json:"stamp,omitempty"`
}

func (s *Store) getRecordPath(ref string) string {
	return filepath.Join(s.dir, recordsDir, digest.FromString(ref).Encoded())
}

// readRecord returns the zero value if the file at path is missing or corrupt. Get then rewrites it.
func readRecord(path string) refRecord {
	var record refRecord
	data, err := os.ReadFile(path)
	if err != nil || json.Unmarshal(data, &record) != nil || record.ID.Validate() != nil {
		return refRecord{}
	}
	return record
}

// writeRecord atomically replaces the record of record.Ref.
func (s *Store) writeRecord(record refRecord) error {
	file, err := os.CreateTemp(filepath.Join(s.dir, recordsDir), ".new-")
	if err != nil {
		return err
	}
	// Ref can contain a file path, which need not be valid UTF-8.
	encoder := jsontext.NewEncoder(file, jsontext.AllowInvalidUTF8(true))
	err = errors.Join(json.MarshalEncode(encoder, record), file.Chmod(0o644), file.Close())
	if err == nil {
		err = os.Rename(file.Name(), s.getRecordPath(record.Ref))
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return nil
}
