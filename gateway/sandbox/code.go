package sandbox

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/profiles"
)

// RunCodeInput is the input of run_code.
type RunCodeInput struct {
	Language string    `json:"language"`
	Code     string    `json:"code" jsonschema:"The complete source code of the program"`
	Files    job.Files `json:"files,omitempty" jsonschema:"Files to create in the working directory, by relative path"`
	Paths    []string  `json:"paths,omitempty" jsonschema:"User files to copy to the working directory, by base name"`
	Stdin    job.Bytes `json:"stdin,omitempty"`
	Args     []string  `json:"args,omitempty"`
	Timeout  float64   `json:"timeout_seconds,omitzero" jsonschema:"A wall time limit below the default limit"`

	BuildArgs []string `json:"build_args,omitempty" jsonschema:"Extra compiler arguments, one word each"`
	Test      bool     `json:"test,omitzero" jsonschema:"Run the tests in code and files with the language's test runner"`
}

// RunCodeOutput is the output of run_code. It is text for a model, so invalid UTF-8 is replaced with U+FFFD.
type RunCodeOutput struct {
	ExitCode int       `json:"exit_code"`
	Signal   string    `json:"signal,omitempty"`
	Stdout   string    `json:"stdout"`
	Stderr   string    `json:"stderr"`
	Warnings []string  `json:"warnings,omitempty"`
	Usage    job.Usage `json:"usage"`
	// BuildOutput holds the warnings of a successful build. The errors of a failed build are in Stdout and Stderr.
	BuildOutput string           `json:"build_output,omitempty"`
	Tests       []job.TestResult `json:"tests,omitempty"`
}

// RunCode returns the tool run_code. The caller may modify its Policy before registering it.
func RunCode(o Options) gateway.Tool[RunCodeInput, RunCodeOutput] {
	if o.Profiles == nil {
		o.Profiles = profiles.Builtin()
	}
	o.Languages = o.listServedLanguages()
	inputSchema := mustInferSchema[RunCodeInput]()
	inputSchema.Properties["language"].Description = "One of: " + o.formatLanguages()
	inputSchema.Properties["timeout_seconds"].Minimum = new(0.001)
	inputSchema.Properties["timeout_seconds"].Maximum = new(86400.0) // buildCodeJob enforces the profile's limit.
	description := "Run a program in a new sandbox with no network access. " +
		"Returns its output and the files that it writes to its working directory. " +
		"No state persists between calls, and packages cannot be installed."
	if o.Languages["python"] == "python-data" {
		description += " Python has numpy, pandas, scipy, statsmodels, networkx, matplotlib, openpyxl, " +
			"python-docx, pypdf and reportlab, and plt.show() returns each chart as an image."
	}
	tool := gateway.Tool[RunCodeInput, RunCodeOutput]{
		Name: "run_code", Description: description,
		Permission: RunPermission, Risk: gateway.Low, ReadOnly: true, Sandboxed: true,
		MaxInput: maxInputSize, MaxOutput: job.MiB,
		Input: inputSchema, Formats: o.configurePathArgument(inputSchema, "paths"), Unowned: true,
		Validate: o.validateCodeInput, Upload: addInputFile,
	}
	o.attachRunner(&tool, gateway.JobRunner[RunCodeInput, RunCodeOutput]{
		MinTimeout: 5 * time.Minute, PassThrough: true, Build: o.loadCodeJob, Convert: convertCodeResult,
	})
	return tool
}

func addInputFile(input *RunCodeInput, name string, content job.Bytes) error {
	if _, isDuplicate := input.Files[name]; isDuplicate {
		return fmt.Errorf("files: duplicate path %.80q", name)
	}
	if input.Files == nil {
		input.Files = job.Files{}
	}
	input.Files[name] = content
	return nil
}

func (o Options) formatLanguages() string {
	return strings.Join(slices.Sorted(maps.Keys(o.Languages)), ", ")
}

// resolveLanguage returns the profile for language. It ignores case and accepts profile
// names and aliases, because models send values such as Python, py, javascript and c++.
func (o Options) resolveLanguage(language string) (*profiles.Profile, error) {
	name := strings.ToLower(strings.TrimSpace(language))
	if profile, err := o.Profiles.Get(name); err == nil && o.Languages[name] == "" {
		name = profile.Name
	}
	for languageName, profileName := range o.Languages {
		if languageName == name || o.Languages[name] == "" && profileName == name {
			return o.Profiles.Get(profileName)
		}
	}
	return nil, fmt.Errorf("language: %.40q is not one of %s", language, o.formatLanguages())
}

// validateCodeInput rejects an invalid job before the call counts against a rate limit or requests an approval.
func (o Options) validateCodeInput(input RunCodeInput) error {
	j, err := o.buildCodeJob(input)
	if err != nil {
		return err
	}
	return j.Validate()
}

// buildCodeJob converts input to a job, without calling Job.Validate. It also runs before
// the call is authorized, so it reads no host file: each of input.Paths becomes an empty file.
func (o Options) buildCodeJob(input RunCodeInput) (job.Job, error) {
	profile, err := o.resolveLanguage(input.Language)
	if err != nil {
		return job.Job{}, err
	}
	j := job.Job{
		Profile: profile.Name,
		Entry:   profile.Entry,
		Files:   job.Files{profile.Entry: job.Bytes(input.Code)},
		Stdin:   input.Stdin,
		Args:    input.Args,
		Limits:  job.Limits{Timeout: job.Duration(input.Timeout * float64(time.Second))},

		BuildArgs: input.BuildArgs,
		Test:      input.Test,
	}
	if input.Test {
		j.Entry = "" // An entry would exclude the tests in input.Files.
	}
	names := slices.Collect(maps.Keys(input.Files))
	for _, path := range input.Paths {
		names = append(names, filepath.Base(path))
	}
	for _, name := range names {
		if _, isDuplicate := j.Files[name]; isDuplicate {
			return job.Job{}, fmt.Errorf("files: duplicate path %.80q; code is saved as %s", name, profile.Entry)
		}
		j.Files[name] = input.Files[name]
	}
	if j.Limits.Timeout > profile.Limits.Timeout {
		maxSeconds := time.Duration(profile.Limits.Timeout).Seconds()
		return job.Job{}, fmt.Errorf("timeout_seconds: must be at most %g, got %g", maxSeconds, input.Timeout)
	}
	return j, nil
}

// loadCodeJob is buildCodeJob with the content of the host files.
func (o Options) loadCodeJob(input RunCodeInput) (job.Job, error) {
	j, err := o.buildCodeJob(input)
	if err != nil {
		return job.Job{}, err
	}
	remainingSize := job.MaxInputBytes - job.Size(j.InputBytes())
	for _, path := range input.Paths {
		content, err := o.readHostFile(path, remainingSize)
		if err != nil {
			return job.Job{}, err
		}
		j.Files[filepath.Base(path)] = content
		remainingSize -= job.Size(len(content))
	}
	return j, nil
}

func convertCodeResult(call *gateway.Call, _ RunCodeInput, result job.Result) (RunCodeOutput, error) {
	call.Status = result.Status
	call.Message = result.Message
	output := RunCodeOutput{
		ExitCode: result.ExitCode, Signal: result.Signal, Warnings: result.Warnings, Usage: result.Usage,
		Stdout: string(result.Stdout), Stderr: string(result.Stderr), Tests: result.Tests,
	}
	if result.Status != job.CompileError {
		output.BuildOutput = string(result.BuildOutput)
	}
	return output, nil
}
