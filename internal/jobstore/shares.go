package jobstore

import "github.com/glovebox/glovebox/internal/natsutil"

// The parts of an account's storage that the queue's streams get, if they must be limited.
const (
	ResultsStoragePercent = 20
	jobsStoragePercent    = 6
	inputsStoragePercent  = 10
	outputsStoragePercent = 30
)

// StorageShare is the part of an account's storage that one stream gets.
type StorageShare struct {
	StreamName string
	Percent    int64
}

// ListStorageShares returns the shares of the streams of the queue with that prefix.
func ListStorageShares(prefix string) []StorageShare {
	names := newNames(prefix)
	formatBucketStream := func(suffix string) string {
		return natsutil.NewBucketStreamConfig(names.formatStreamName(suffix), 0).Name
	}
	return []StorageShare{
		{formatBucketStream("OUTPUTS"), outputsStoragePercent},
		{FormatResultsStreamName(prefix), ResultsStoragePercent},
		{formatBucketStream("INPUTS"), inputsStoragePercent},
		{names.JobsStream(), jobsStoragePercent},
	}
}

// FormatResultsStreamName returns the name of the results stream of the queue with that prefix.
func FormatResultsStreamName(prefix string) string {
	return newNames(prefix).formatStreamName("RESULTS")
}

// FormatJobsStreamName returns the name of the jobs stream of the queue with that prefix.
func FormatJobsStreamName(prefix string) string { return newNames(prefix).JobsStream() }

// FormatJobsFilter returns the subject filter of all jobs of the queue with that prefix.
func FormatJobsFilter(prefix string) string { return newNames(prefix).FormatJobSubject("*", "*") }
