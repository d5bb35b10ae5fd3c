//go:build linux

package main

import (
	"bytes"
	"encoding/json/v2"
	"fmt"
	"os"
	"path/filepath"

	"github.com/glovebox/glovebox/bench/internal/measure"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/profiles"
)

var corpusDatasets = []struct{ name, profileName, fileName string }{
	{"HumanEval, Python", "python", "humaneval-python.jsonl"},
	{"PandasEval", "python-data", "pandaseval.jsonl"},
}

// workload is a list of single-file jobs of one profile, which run in round-robin order.
type workload struct {
	name    string
	profile *profiles.Profile
	jobs    []job.Job
}

// newOperation returns an operation that runs the jobs of w with e.
func (w workload) newOperation(e executor) measure.Operation {
	return func(index int) error {
		if err := e.runJob(w.jobs[index%len(w.jobs)]); err != nil {
			return fmt.Errorf("run %s on %s: %w", w.name, e.name, err)
		}
		return nil
	}
}

// newWorkload returns a workload with one job, whose entry file is source.
func newWorkload(name, profileName string, source []byte) workload {
	profile, _ := profiles.Builtin().Get(profileName)
	return workload{name, profile, []job.Job{{Profile: profileName, Files: job.Files{profile.Entry: source}}}}
}

func newPrintWorkload() workload {
	return newWorkload("Python `print(1)`", "python", []byte("print(1)"))
}

// loadNativeWorkloads returns the native suite's workloads. It omits corpusDatasets if corpusDirectory is empty.
func loadNativeWorkloads(corpusDirectory string) ([]workload, error) {
	workloads := []workload{newPrintWorkload()}
	if corpusDirectory != "" {
		for _, dataset := range corpusDatasets {
			w := newWorkload(dataset.name, dataset.profileName, nil)
			var err error
			if w.jobs, err = readCorpusJobs(filepath.Join(corpusDirectory, "programs", dataset.fileName)); err != nil {
				return nil, err
			}
			workloads = append(workloads, w)
		}
	}
	return append(workloads, newWorkload("Bash `echo 1`", "bash", []byte("echo 1"))), nil
}

func readCorpusJobs(path string) ([]job.Job, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var jobs []job.Job
	for line := range bytes.Lines(data) {
		var record struct {
			Job job.Job `json:"job"`
		}
		if err := json.Unmarshal(line, &record); err != nil {
			return nil, fmt.Errorf("decode line %d of %s: %w", len(jobs)+1, path, err)
		}
		jobs = append(jobs, record.Job)
	}
	return jobs, nil
}
