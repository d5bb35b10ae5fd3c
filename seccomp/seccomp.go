// Package seccomp compiles the allowlist into the filter that a job's process
// loads. It is glovebox's only cgo, and trusts its input: it handles no data from a job.
package seccomp

import (
	"fmt"
	"io"
	"os"

	libseccomp "github.com/seccomp/libseccomp-golang"
	"golang.org/x/sys/unix"

	"github.com/glovebox/glovebox/seccomp/allowlist"
)

// DenyAction is the action that a filter takes on a syscall that no rule allows.
type DenyAction int

const (
	// DenyWithNotify notifies the guest, which records the syscall number and returns an errno.
	DenyWithNotify DenyAction = iota
	// DenyWithEPERM returns EPERM. It is for kernels without seccomp notification, such as gVisor.
	DenyWithEPERM
)

const optimizeBinaryTree = 2 // The SCMP_FLTATR_CTL_OPTIMIZE level that sorts syscalls into a binary tree.

// Compile returns the BPF program for rules, for the native architecture.
func Compile(rules []allowlist.Rule, denyAction DenyAction) ([]byte, error) {
	return compileForArch(rules, denyAction, libseccomp.ArchNative)
}

func compileForArch(rules []allowlist.Rule, denyAction DenyAction, arch libseccomp.ScmpArch) ([]byte, error) {
	action := libseccomp.ActNotify
	if denyAction == DenyWithEPERM {
		action = libseccomp.ActErrno.SetReturnCode(int16(unix.EPERM))
	}
	filter, err := libseccomp.NewFilter(action)
	if err != nil {
		return nil, fmt.Errorf("create seccomp filter: %w", err)
	}
	defer filter.Release()
	if err := configureFilter(filter, arch); err != nil {
		return nil, fmt.Errorf("configure seccomp filter: %w", err)
	}
	for _, rule := range rules {
		if err := addRule(filter, rule, libseccomp.ActAllow); err != nil {
			return nil, err
		}
	}
	for _, stub := range allowlist.ListStubs() {
		errno := libseccomp.ActErrno.SetReturnCode(int16(stub.Errno))
		if err := addRule(filter, allowlist.Rule{Names: stub.Names}, errno); err != nil {
			return nil, err
		}
	}
	return exportProgram(filter)
}

func configureFilter(filter *libseccomp.ScmpFilter, arch libseccomp.ScmpArch) error {
	if present, _ := filter.IsArchPresent(arch); !present {
		if err := filter.AddArch(arch); err != nil {
			return err
		}
		if err := filter.RemoveArch(libseccomp.ArchNative); err != nil {
			return err
		}
	}
	// The default action would kill only the thread that used a foreign ABI.
	if err := filter.SetBadArchAction(libseccomp.ActKillProcess); err != nil {
		return err
	}
	return filter.SetOptimize(optimizeBinaryTree)
}

func addRule(filter *libseccomp.ScmpFilter, rule allowlist.Rule, action libseccomp.ScmpAction) error {
	var conditions []libseccomp.ScmpCondition
	for _, c := range rule.Conditions {
		condition := libseccomp.ScmpCondition{
			Argument: c.ArgIndex, Op: libseccomp.CompareMaskedEqual, Operand1: c.Mask, Operand2: c.Value,
		}
		if c.Mask == allowlist.ExactMask {
			condition = libseccomp.ScmpCondition{Argument: c.ArgIndex, Op: libseccomp.CompareEqual, Operand1: c.Value}
		}
		conditions = append(conditions, condition)
	}
	for _, name := range rule.Names {
		number, err := libseccomp.GetSyscallFromName(name)
		if err == nil {
			err = filter.AddRuleConditional(number, action, conditions)
		}
		if err != nil {
			return fmt.Errorf("add syscall %q to the filter: %w", name, err)
		}
	}
	return nil
}

// exportProgram uses a memfd because libseccomp 2.5 cannot export to a buffer.
func exportProgram(filter *libseccomp.ScmpFilter) ([]byte, error) {
	fd, err := unix.MemfdCreate("seccomp", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("export seccomp filter: %w", err)
	}
	file := os.NewFile(uintptr(fd), "seccomp")
	defer func() { _ = file.Close() }()
	if err := filter.ExportBPF(file); err != nil {
		return nil, fmt.Errorf("export seccomp filter: %w", err)
	}
	return io.ReadAll(io.NewSectionReader(file, 0, unix.BPF_MAXINSNS*unix.SizeofSockFilter))
}

// LookupSyscallName returns the name of a syscall number on the native architecture.
func LookupSyscallName(number int32) string {
	name, err := libseccomp.ScmpSyscall(number).GetName()
	if err != nil {
		return fmt.Sprintf("syscall_%d", number)
	}
	return name
}
