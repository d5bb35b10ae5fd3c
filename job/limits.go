package job

import (
	"cmp"
	"fmt"
	"math"
	"time"
)

// Limits bounds the resources of a run. A zero field defaults to the profile's value.
// No value disables a limit.
type Limits struct {
	// Timeout is the maximum wall time.
	Timeout Duration `json:"timeout,omitzero" yaml:"timeout,omitempty"`
	// CPUTime is the maximum CPU time, summed over all processes and threads.
	CPUTime Duration `json:"cpu_time,omitzero" yaml:"cpu_time,omitempty"`
	// CPUs is the CPU quota, in cores.
	CPUs float64 `json:"cpus,omitzero" yaml:"cpus,omitempty"`
	// Memory is the maximum memory, including the files in /work, /tmp and /dev/shm. Swap is disabled.
	Memory Size `json:"memory,omitzero" yaml:"memory,omitempty"`
	// Pids is the maximum number of processes and threads.
	Pids int64 `json:"pids,omitzero" yaml:"pids,omitempty"`
	// Disk is the capacity of each writable directory.
	Disk Size `json:"disk,omitzero" yaml:"disk,omitempty"`
	// Inodes is the maximum number of files and directories in each writable directory.
	Inodes int64 `json:"inodes,omitzero" yaml:"inodes,omitempty"`
	// Output is the maximum combined size of stdout and stderr.
	Output Size `json:"output,omitzero" yaml:"output,omitempty"`
	// FileOutput is the maximum total size of the returned files.
	FileOutput Size `json:"file_output,omitzero" yaml:"file_output,omitempty"`
	// Stack is the stack size of the main thread. The part in use counts against Memory.
	Stack Size `json:"stack,omitzero" yaml:"stack,omitempty"`
}

// minimumLimits are the smallest limits under which a container can start a program.
var minimumLimits = Limits{
	Timeout: Duration(time.Millisecond), CPUTime: Duration(time.Millisecond), CPUs: 0.05,
	Memory: 16 * MiB, Pids: 1, Disk: 64 * KiB, Inodes: 8, Output: 1, FileOutput: 1, Stack: 64 * KiB,
}

// WithDefaults returns l with each zero field replaced by the same field of defaults.
func (l Limits) WithDefaults(defaults Limits) Limits {
	return Limits{
		Timeout:    cmp.Or(l.Timeout, defaults.Timeout),
		CPUTime:    cmp.Or(l.CPUTime, defaults.CPUTime),
		CPUs:       cmp.Or(l.CPUs, defaults.CPUs),
		Memory:     cmp.Or(l.Memory, defaults.Memory),
		Pids:       cmp.Or(l.Pids, defaults.Pids),
		Disk:       cmp.Or(l.Disk, defaults.Disk),
		Inodes:     cmp.Or(l.Inodes, defaults.Inodes),
		Output:     cmp.Or(l.Output, defaults.Output),
		FileOutput: cmp.Or(l.FileOutput, defaults.FileOutput),
		Stack:      cmp.Or(l.Stack, defaults.Stack),
	}
}

// CheckMaximums returns an *InvalidError if a limit exceeds the same limit in maximums.
// The error's Field is parentField, a dot and the limit's name.
func (l Limits) CheckMaximums(parentField string, maximums Limits) error {
	maximumFields := maximums.listFields()
	for i, limit := range l.listFields() {
		if maximum := maximumFields[i]; limit.value > maximum.value {
			return Invalidf(parentField+"."+limit.name,
				"%v is above the profile's %v; a job can only lower a limit", limit.typedValue, maximum.typedValue)
		}
	}
	return nil
}

// Validate returns an *InvalidError if a non-zero limit is below its minimum or is NaN.
// The error's Field is parentField, a dot and the limit's name.
func (l Limits) Validate(parentField string) error {
	minimumFields := minimumLimits.listFields()
	for i, limit := range l.listFields() {
		minimum := minimumFields[i]
		if math.IsNaN(limit.value) || limit.value != 0 && limit.value < minimum.value {
			return Invalidf(parentField+"."+limit.name,
				"%v is below the minimum of %v", limit.typedValue, minimum.typedValue)
		}
	}
	return nil
}

// CheckAllSet returns an error that names the first limit that is zero.
func (l Limits) CheckAllSet() error {
	for _, limit := range l.listFields() {
		if limit.value == 0 {
			return fmt.Errorf("limit %s is not set", limit.name)
		}
	}
	return nil
}

// limitField is one field of Limits.
type limitField struct {
	name  string
	value float64
	// typedValue is the value in its declared type, which formats with a unit.
	typedValue any
}

// listFields returns every limit. The names and their order are input to Job.Digest.
func (l Limits) listFields() []limitField {
	return []limitField{
		{"timeout", float64(l.Timeout), l.Timeout},
		{"cpu_time", float64(l.CPUTime), l.CPUTime},
		{"cpus", l.CPUs, l.CPUs},
		{"memory", float64(l.Memory), l.Memory},
		{"pids", float64(l.Pids), l.Pids},
		{"disk", float64(l.Disk), l.Disk},
		{"inodes", float64(l.Inodes), l.Inodes},
		{"output", float64(l.Output), l.Output},
		{"file_output", float64(l.FileOutput), l.FileOutput},
		{"stack", float64(l.Stack), l.Stack},
	}
}
