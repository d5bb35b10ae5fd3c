package job

import "sync"

// Validated is a job that has passed Validate. Passing it on, instead of a Job,
// lets a process validate and hash each job once.
type Validated struct {
	job    Job
	digest func() string
}

// NewValidated validates j. The error is an *InvalidError. The caller must not
// modify j's maps or slices afterwards.
func NewValidated(j Job) (Validated, error) {
	if err := j.Validate(); err != nil {
		return Validated{}, err
	}
	return Validated{job: j, digest: sync.OnceValue(j.Digest)}, nil
}

// Job returns the job. The caller must not modify its maps or slices.
func (v Validated) Job() Job { return v.job }

// Digest returns Job.Digest, which is computed on the first call only.
func (v Validated) Digest() string { return v.digest() }
