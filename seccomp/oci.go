package seccomp

import (
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/glovebox/glovebox/seccomp/allowlist"
)

// BuildOCIProfile returns the outer filter that a container runtime applies to the
// guest. It allows rules, and seccomp(2) so that the guest can load the job's filter.
//
// With no tracer, ActTrace fails a syscall with ENOSYS. Unlike ActErrno it has lower
// precedence than the inner filter's notification, so denied syscalls are still reported.
func BuildOCIProfile(rules []allowlist.Rule) *specs.LinuxSeccomp {
	profile := &specs.LinuxSeccomp{
		DefaultAction: specs.ActTrace,
		Syscalls:      []specs.LinuxSyscall{{Names: []string{"seccomp"}, Action: specs.ActAllow}},
	}
	for _, rule := range rules {
		syscallRule := specs.LinuxSyscall{Names: rule.Names, Action: specs.ActAllow}
		for _, condition := range rule.Conditions {
			arg := specs.LinuxSeccompArg{
				Index: condition.ArgIndex, Op: specs.OpMaskedEqual, Value: condition.Mask, ValueTwo: condition.Value,
			}
			if condition.Mask == allowlist.ExactMask {
				arg = specs.LinuxSeccompArg{Index: condition.ArgIndex, Op: specs.OpEqualTo, Value: condition.Value}
			}
			syscallRule.Args = append(syscallRule.Args, arg)
		}
		profile.Syscalls = append(profile.Syscalls, syscallRule)
	}
	return profile
}
