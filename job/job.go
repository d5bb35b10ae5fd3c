// Package job defines the types that callers and workers exchange: Job, Limits and
// Result. It trusts neither side: a worker validates each Job that it receives, and
// a caller validates each Result.
package job

// Job is one program to run, with all of its input.
type Job struct {
	// ID is the key for idempotency and for fetching the result. If it is empty, a UUID is generated.
	ID string `json:"id,omitempty"`
	// Profile is the name or alias of the profile to run under.
	Profile string `json:"profile"`
	// Entry is the file to run. It defaults to the profile's entry, or to the job's only source file.
	Entry string `json:"entry,omitempty"`
	// Files are written under /work.
	Files Files `json:"files"`
	Stdin Bytes `json:"stdin,omitempty"`
	// StdinOpen suppresses EOF on stdin: a read past the end of Stdin blocks until the timeout.
	StdinOpen bool     `json:"stdin_open,omitzero"`
	Args      []string `json:"args,omitempty"`
	Limits    Limits   `json:"limits,omitzero"`
	// Cases, if not empty, makes the program run once per case after a single build.
	Cases []Case `json:"cases,omitempty"`
	// BuildArgs are extra compiler arguments, which override the profile's.
	BuildArgs []string `json:"build_args,omitempty"`
	// StopOnFailure skips the cases after the first one that is not OK.
	StopOnFailure bool `json:"stop_on_failure,omitzero"`
	// Tolerance, if not nil, compares stdout with Case.Expected token by token. Two
	// numbers match if their absolute or relative error is at most Tolerance.
	Tolerance *float64 `json:"tolerance,omitzero"`
	// Checker, if not nil, judges each case instead of the comparison with Case.Expected.
	Checker *Checker `json:"checker,omitzero"`
	// Test runs the profile's test runner instead of the entry.
	Test bool `json:"test,omitzero"`
}

// Checker is a program that judges each case, in a container of its own. Its arguments
// are the paths of the case's stdin, the actual stdout and the expected stdout. Exit
// code 0 gives OK, 1 or 2 gives WrongAnswer, and any other outcome gives CheckerError.
type Checker struct {
	Profile string `json:"profile"`
	Entry   string `json:"entry,omitempty"`
	Files   Files  `json:"files"`
}

// Case is one run of a job's program. A nil Stdin or Args, or a zero limit, defaults to the job's value.
type Case struct {
	Name  string   `json:"name,omitempty"`
	Stdin Bytes    `json:"stdin,omitzero"`
	Args  []string `json:"args,omitzero"`
	// Expected is compared with stdout by the worker. It is never sent to the program's container.
	Expected *Bytes `json:"expected,omitzero"`
	Limits   Limits `json:"limits,omitzero"`
}

// Stream identifies an output stream of a program.
type Stream string

// The output streams of a program.
const (
	Stdout Stream = "stdout"
	Stderr Stream = "stderr"
)

// OutputFunc receives a running job's output. It must not retain chunk.
type OutputFunc func(stream Stream, chunk []byte)

// InputBytes returns the total size of the job's files, stdin, case data and checker files.
func (j Job) InputBytes() int64 {
	total := j.Files.Size() + int64(len(j.Stdin))
	if j.Checker != nil {
		total += j.Checker.Files.Size()
	}
	for _, c := range j.Cases {
		total += int64(len(c.Stdin))
		if c.Expected != nil {
			total += int64(len(*c.Expected))
		}
	}
	return total
}
