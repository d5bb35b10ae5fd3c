// Package profiles defines the job types that a worker offers. Each profile has an
// image, commands, limits and syscall groups. The package trusts profiles, which come
// from the binary or from the operator. It does not trust the jobs that it admits.
package profiles

import "github.com/glovebox/glovebox/job"

// defaultStack is the stack limit of a profile that sets none. It fits 10⁶ frames of 256 bytes.
const defaultStack = 256 * job.MiB

// Profile is one job type, including the fields that it inherits.
type Profile struct {
	// Name defaults to the file name, in lower case and without its extension.
	Name string `yaml:"name"`
	// Extends is the name of the parent profile.
	Extends     string   `yaml:"extends,omitempty"`
	Description string   `yaml:"description,omitempty"`
	Aliases     []string `yaml:"aliases,omitempty"`

	// Image is a Docker image name, "oci-archive:PATH" or "registry:REFERENCE".
	Image string `yaml:"image"`
	// Context is the directory that contains the Dockerfile of Image. It is empty for a built-in image.
	Context string `yaml:"context,omitempty"`
	// Digest, if set, is the only image ID that the worker accepts.
	Digest string `yaml:"digest,omitempty"`
	// Runtime is the name of a Docker runtime, such as gVisor's "runsc".
	Runtime string `yaml:"runtime,omitempty"`
	// Tools are executables in glovebox's installation directory that are mounted in protocol.ToolsDir.
	Tools []string `yaml:"tools,omitempty"`

	// Entry is the file to run if the job does not set one.
	Entry string `yaml:"entry,omitempty"`
	// Extensions are the file extensions of source files.
	Extensions []string `yaml:"extensions,omitempty"`
	// Main is a regular expression that matches a source file that defines the program's entry point.
	Main string `yaml:"main,omitempty"`
	// NonCode is a regular expression that matches comments and string literals, in which Main is not searched.
	NonCode string `yaml:"non_code,omitempty"`
	// Companions are the extensions of auxiliary source files, such as headers.
	Companions []string `yaml:"companions,omitempty"`
	// UnixNewlines converts CRLF to LF in source files, for languages that do not accept CRLF.
	UnixNewlines bool `yaml:"unix_newlines,omitempty"`
	// Interpreters are the program names that select this profile in a "#!" line.
	Interpreters []string `yaml:"interpreters,omitempty"`
	// Detect is a regular expression. If a source file matches it, this profile takes
	// precedence over other profiles for the same language.
	Detect string `yaml:"detect,omitempty"`

	// Env is added to the default environment of every job. A value may contain the placeholders of limits.
	Env   map[string]string `yaml:"env,omitempty"`
	Build *Build            `yaml:"build,omitempty"`
	Run   []string          `yaml:"run"`
	// Test, if set, allows jobs with job.Job.Test.
	Test *Test `yaml:"test,omitempty"`
	// OutOfMemory is a regular expression that matches the stderr of a program whose runtime
	// refused an allocation. If such a program fails, its status is job.MemoryLimit.
	OutOfMemory string `yaml:"out_of_memory,omitempty"`
	// Waiting is a command that starts before the job arrives and replaces its first command.
	// The process writes one byte to descriptor 3 when ready, reads the job's command from it
	// as NUL-terminated arguments until EOF, closes it, and then behaves as that command.
	Waiting []string `yaml:"waiting,omitempty"`
	// Python, if set, makes glovebox's Python startup script the waiting process.
	Python *Python `yaml:"python,omitempty"`
	// Flush declares that the program handles SIGXCPU by flushing its buffered output
	// and terminating. On timeout, it is sent SIGXCPU before SIGKILL.
	Flush bool `yaml:"flush,omitempty"`

	// Limits are the default and the maximum limits of a job.
	Limits job.Limits `yaml:"limits"`
	// Syscalls lists the allowed syscall groups, which package allowlist defines.
	Syscalls []string `yaml:"syscalls"`

	// Source is the path of the file that defines the profile. It is empty for a built-in profile.
	Source string `yaml:"-"`
}

// Build is the step that compiles a job, inside the job's container.
// Its JSON encoding, including the field names, is input to the policy digest.
type Build struct {
	Command []string `yaml:"command"`
	// Limits defaults to the profile's limits for each zero field. A job cannot override it.
	Limits job.Limits `yaml:"limits,omitempty"`
}

// Test holds the commands that replace Build.Command and Run in a job with job.Job.Test.
type Test struct {
	// Build is optional, and runs under the limits of the profile's build step.
	Build []string `yaml:"build,omitempty"`
	// Run writes a report to protocol.TestReportPath.
	Run []string `yaml:"run"`
}

// Python configures the pre-started interpreter.
// Its JSON encoding, including the field names, is input to the policy digest.
type Python struct {
	// Preload lists the modules to import before the job arrives, whatever the job imports.
	Preload []string `yaml:"preload,omitempty"`
	// OnImport maps a module to those that are also preloaded, in order, for a job that imports it or a submodule.
	// A key such as ".plot" matches a job that uses that attribute of any object.
	OnImport map[string][]string `json:",omitempty" yaml:"on_import,omitempty"`
	// Template allows forking from a started interpreter: each job on the native engine, and each case on both.
	Template bool `yaml:"template,omitempty"`
}
