package jobstore

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"

	"github.com/glovebox/glovebox/job"
)

// Names derives the subjects and stream names of one queue from its prefix.
// A key parameter is a job ID that EncodeKey has encoded, or a wildcard.
type Names struct{ prefix string }

func newNames(prefix string) Names { return Names{cmp.Or(prefix, DefaultPrefix)} }

func (n Names) formatStreamName(suffix string) string {
	return strings.ToUpper(n.prefix) + "_" + suffix
}

// JobsStream returns the name of the stream that holds queued and running jobs.
func (n Names) JobsStream() string { return n.formatStreamName("JOBS") }

// WorkersSubject returns the subject of the discovery request, which every worker replies to.
func (n Names) WorkersSubject() string { return n.prefix + ".workers" }

// FormatJobSubject returns the subject of a job.
func (n Names) FormatJobSubject(profile, key string) string {
	return n.prefix + ".jobs." + profile + "." + key
}

// ParseJobSubject is the inverse of FormatJobSubject.
func (n Names) ParseJobSubject(subject string) (profile, key string) {
	profile, key, _ = strings.Cut(strings.TrimPrefix(subject, n.prefix+".jobs."), ".")
	return profile, key
}

// FormatResultSubject returns the subject of a job's result.
func (n Names) FormatResultSubject(key string) string { return n.prefix + ".results." + key }

func (n Names) formatCancelSubject(key string) string { return n.prefix + ".cancel." + key }

// formatTerminalFilter returns a filter that matches both a job's result and its cancellation.
func (n Names) formatTerminalFilter(key string) string { return n.prefix + ".*." + key }

// FormatAttemptSubject returns the subject that records the start of a job's numbered attempt.
func (n Names) FormatAttemptSubject(key, attempt string) string {
	return n.prefix + ".attempts." + key + "." + attempt
}

// FormatDoneSubject returns the subject on which the server republishes a job's terminal record.
func (n Names) FormatDoneSubject(key string) string { return n.prefix + ".done." + key }

// FormatOutputSubject returns the subject of a job's live output.
func (n Names) FormatOutputSubject(key string) string { return n.prefix + ".output." + key }

// FormatRunningSubject returns the subject of requests to the worker that is running a job.
func (n Names) FormatRunningSubject(key string) string { return n.prefix + ".running." + key }

// FormatDeliverSubject returns a reply subject for a worker's pull requests.
func (n Names) FormatDeliverSubject(suffix string) string { return n.prefix + ".deliver." + suffix }

// EncodeKey percent-encodes a job ID as one subject token. Most IDs are unchanged.
func EncodeKey(id string) string {
	var key strings.Builder
	for _, b := range []byte(id) {
		if b <= ' ' || b > '~' || strings.IndexByte(".*>%", b) >= 0 {
			fmt.Fprintf(&key, "%%%02X", b)
		} else {
			key.WriteByte(b)
		}
	}
	return key.String()
}

// DecodeKey is the inverse of EncodeKey. It returns "" if key is not the encoding of a valid ID.
func DecodeKey(key string) string {
	id, err := url.PathUnescape(key)
	if err != nil || job.ValidateID(id) != nil || EncodeKey(id) != key {
		return ""
	}
	return id
}
