//go:build !linux

package goruntime

// ThrottleSysmon has no effect outside Linux.
func ThrottleSysmon() {}
