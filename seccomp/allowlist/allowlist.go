// Package allowlist defines the syscalls that a job may use, in named groups and
// with the reason for each. Every other syscall is denied. It handles no data from
// a job. It has no cgo, so any program can validate group names; package seccomp
// compiles the rules.
package allowlist

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Base is the group that every filter includes, since the guest needs it.
const Base = "base"

// Rule allows its syscalls when all conditions on their arguments hold.
type Rule struct {
	Names      []string
	Conditions []Condition
}

// Condition is true if the argument at ArgIndex, ANDed with Mask, equals Value.
// Conditions only allow values: a deny rule could be bypassed by setting the
// argument's upper 32 bits.
type Condition struct {
	ArgIndex    uint
	Mask, Value uint64
}

// ExactMask is the Mask that compares the whole argument.
const ExactMask = ^uint64(0)

// ListGroups returns the sorted group names that a profile may use.
func ListGroups() []string { return slices.Sorted(maps.Keys(groups)) }

// ResolveRules returns the rules of Base and of the groups in groupNames.
func ResolveRules(groupNames []string) ([]Rule, error) {
	var rules []Rule
	for _, name := range slices.Compact(slices.Sorted(slices.Values(append([]string{Base}, groupNames...)))) {
		group, known := groups[name]
		if !known {
			return nil, fmt.Errorf("unknown syscall group %q; the groups are %s", name, strings.Join(ListGroups(), ", "))
		}
		rules = append(rules, group...)
	}
	return rules, nil
}

// AllowsSyscall reports whether rules allow the syscall name with any arguments.
func AllowsSyscall(rules []Rule, name string) bool {
	return slices.ContainsFunc(rules, func(rule Rule) bool {
		return len(rule.Conditions) == 0 && slices.Contains(rule.Names, name)
	})
}

func allowSyscalls(names string, conditions ...Condition) []Rule {
	return []Rule{{Names: strings.Fields(names), Conditions: conditions}}
}

func allowArgValues(name string, argIndex uint, values ...uint64) []Rule {
	var rules []Rule
	for _, value := range values {
		rules = append(rules, allowSyscalls(name, matchArg(argIndex, value))...)
	}
	return rules
}

func matchArg(argIndex uint, value uint64) Condition {
	return Condition{ArgIndex: argIndex, Mask: ExactMask, Value: value}
}
