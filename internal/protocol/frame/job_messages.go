package frame

import "time"

// File is a file header. Size bytes of content follow it in KindData frames.
type File struct {
	// Name is relative to the working directory for an input or output file, and absolute otherwise.
	Name string
	Size int64
	// Mode is 0 for a regular file with the default permissions, ModeDeleted, or else the
	// st_mode of a file, a directory or a symlink. The content of a symlink is its target.
	Mode uint32
}

// ModeDeleted is the File.Mode of an input file that the build has deleted.
const ModeDeleted = 1 << 31

func (m *File) visitFields(c *codec) {
	visitString(c, &m.Name)
	visitInteger(c, &m.Size)
	visitInteger(c, &m.Mode)
}

// Prepare does all the work of a step that is not the program's. StdinBytes of stdin follow it in KindData frames.
type Prepare struct {
	Process ProcessConfig
	// Fork keeps the waiting process for later steps, and runs this step in a fork of it.
	Fork bool
	// ForkScript, if not empty, is the script that every fork runs. The waiting process may compile it once.
	ForkScript string
	StdinBytes int64
}

func (m *Prepare) visitFields(c *codec) {
	m.Process.visitFields(c)
	visitBool(c, &m.Fork)
	visitString(c, &m.ForkScript)
	visitInteger(c, &m.StdinBytes)
}

// Start runs the prepared step.
type Start struct {
	Argv []string
	// StdinOpen keeps a stdin pipe open after its last byte.
	StdinOpen bool
	Timeout   time.Duration
	// FlushSignal, if not 0, is sent before SIGKILL, so that the program can write its buffered output.
	FlushSignal int
}

func (m *Start) visitFields(c *codec) {
	visitList(c, &m.Argv, visitString)
	visitBool(c, &m.StdinOpen)
	visitInteger(c, &m.Timeout)
	visitInteger(c, &m.FlushSignal)
}

// Exit reports that a step has ended and that all its processes have exited.
type Exit struct {
	// Status is the wait(2) status of the step's main process.
	Status uint32
	// Stopped is true if the guest killed the step, on Start.Timeout or a KindStop frame.
	Stopped bool
	// Wall is the step's wall time, less the time for which the host left its output blocked.
	Wall time.Duration
	// MaxRSS is the peak resident set size in bytes.
	MaxRSS int64
	// StdinAccessed is true if the step tried to read stdin. It then consumed StdinBytes.
	StdinAccessed bool
	StdinBytes    int64
	// DeniedSyscalls holds the numbers of the syscalls that the seccomp filter denied.
	DeniedSyscalls []int32
}

func (m *Exit) visitFields(c *codec) {
	visitInteger(c, &m.Status)
	visitBool(c, &m.Stopped)
	visitInteger(c, &m.Wall)
	visitInteger(c, &m.MaxRSS)
	visitBool(c, &m.StdinAccessed)
	visitInteger(c, &m.StdinBytes)
	visitList(c, &m.DeniedSyscalls, visitInteger)
}

// Collect requests the regular files at or under Path, except unchanged inputs.
type Collect struct {
	Path         string
	MaxBytes     int64
	MaxFileCount int
}

func (m *Collect) visitFields(c *codec) {
	visitString(c, &m.Path)
	visitInteger(c, &m.MaxBytes)
	visitInteger(c, &m.MaxFileCount)
}

// Checkpoint records the state to which KindReset returns.
type Checkpoint struct {
	// MaxExportBytes, if positive, requests every entry of the writable mounts that
	// differs from the inputs, from which another container can reach the same state.
	MaxExportBytes int64
}

func (m *Checkpoint) visitFields(c *codec) {
	visitInteger(c, &m.MaxExportBytes)
}

// Done ends the reply to Prepare, Collect, Checkpoint and KindReset.
type Done struct {
	// Incomplete is true if, respectively, the step must run without its waiting process,
	// a file was over the limits, the export was, or the container keeps a trace of a step.
	Incomplete bool
}

func (m *Done) visitFields(c *codec) {
	visitBool(c, &m.Incomplete)
}

// RuntimeError reports that the guest failed after it received a job. It has no
// text field, because the host logs it and a job could control the text.
type RuntimeError struct {
	// FrameKind is the kind of the frame that the guest was handling.
	FrameKind Kind
	Errno     uint8
}

func (m *RuntimeError) visitFields(c *codec) {
	visitInteger(c, &m.FrameKind)
	visitInteger(c, &m.Errno)
}
