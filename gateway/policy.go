package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/glovebox/glovebox/gateway/internal/ratelimit"
	"github.com/glovebox/glovebox/job"
)

// Risk classifies a tool's side effects. It sets the number of approvers and the default rate.
type Risk string

// The values of Risk.
const (
	// Low is for tools that have no side effect, or only a trivial one.
	Low Risk = "low"
	// Medium is for tools whose side effects need no approval.
	Medium Risk = "medium"
	// High requires approval by one other user.
	High Risk = "high"
	// Critical requires approval by two other users.
	Critical Risk = "critical"
)

var riskLevels = map[Risk]struct{ approverCount, callsPerMinute int }{
	Low:      {approverCount: 0, callsPerMinute: 600},
	Medium:   {approverCount: 0, callsPerMinute: 60},
	High:     {approverCount: 1, callsPerMinute: 30},
	Critical: {approverCount: 2, callsPerMinute: 10},
}

// Validate returns an error unless r is Low, Medium, High or Critical.
func (r Risk) Validate() error {
	if _, known := riskLevels[r]; !known {
		return fmt.Errorf("risk %q is not one of low, medium, high and critical", r)
	}
	return nil
}

// Policy holds the rules and limits that the gateway enforces for one tool.
type Policy struct {
	// Permission is required of the caller. An approver needs the action
	// "approve" on the same resource.
	Permission string
	Risk       Risk
	// ReadOnly declares that the tool has no side effect. Only then does a
	// duplicate request id run an interrupted call again.
	ReadOnly bool
	// Sandboxed makes each call count against Config.TenantJobs.
	Sandboxed bool
	// Timeout defaults to 30 seconds. With Tool.Job, the default is 2 hours, or less if Config.CallRetention is shorter.
	Timeout time.Duration
	// Rate limits each user's calls. The default depends on Risk. With Tool.Job and a Low risk, there is none.
	Rate Rate
	// MaxInput and MaxOutput limit the size of the JSON. The defaults are 1 MiB and 256 KiB.
	MaxInput, MaxOutput job.Size
}

func (p Policy) applyDefaults() Policy {
	p.Timeout = cmp.Or(p.Timeout, 30*time.Second)
	p.Rate = cmp.Or(p.Rate, Rate{Count: cmp.Or(riskLevels[p.Risk].callsPerMinute, 1), Per: time.Minute})
	p.MaxInput = cmp.Or(p.MaxInput, job.MiB)
	p.MaxOutput = cmp.Or(p.MaxOutput, 256*job.KiB)
	return p
}

// applyJobDefaults is applyDefaults for a tool that runs jobs. The workers' capacity paces its calls.
func (p Policy) applyJobDefaults(minTimeout time.Duration) Policy {
	p.Timeout = cmp.Or(p.Timeout, minTimeout)
	policy := p.applyDefaults()
	if p.Risk == Low {
		policy.Rate = p.Rate
	}
	return policy
}

func (p Policy) validatePolicy() error {
	var rateErr error
	if p.Rate != (Rate{}) {
		rateErr = ratelimit.ValidateRate(p.Rate)
	}
	return errors.Join(
		validateNonNegative("Timeout", p.Timeout),
		validateNonNegative("MaxInput", p.MaxInput),
		validateNonNegative("MaxOutput", p.MaxOutput),
		validatePermission(p.Permission),
		p.Risk.Validate(),
		rateErr,
	)
}

// getMaxCallDuration returns the maximum time from the start of a call until its outcome is stored.
func (p Policy) getMaxCallDuration() time.Duration { return p.Timeout + outcomeStoreTimeout }
