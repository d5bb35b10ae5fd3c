package seccomp

import (
	"encoding/binary"
	"slices"
	"testing"

	libseccomp "github.com/seccomp/libseccomp-golang"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/seccomp/allowlist"
)

var auditArchitectures = map[libseccomp.ScmpArch]uint32{
	libseccomp.ArchAMD64: unix.AUDIT_ARCH_X86_64,
	libseccomp.ArchARM64: unix.AUDIT_ARCH_AARCH64,
}

// filterFunc evaluates a compiled filter as the kernel would, and returns its action.
type filterFunc func(auditArch, number uint32, args ...uint64) uint32

func loadFilter(t *testing.T, arch libseccomp.ScmpArch, groups []string) filterFunc {
	t.Helper()
	rules, err := allowlist.ResolveRules(groups)
	testutil.RequireNoError(t, err)
	program, err := compileForArch(rules, DenyWithNotify, arch)
	testutil.RequireNoError(t, err)
	rawInstructions := make([]bpf.RawInstruction, len(program)/8)
	_, err = binary.Decode(program, binary.LittleEndian, rawInstructions)
	testutil.RequireNoError(t, err)
	instructions, _ := bpf.Disassemble(rawInstructions)
	machine, err := bpf.NewVM(instructions)
	testutil.RequireNoError(t, err)
	return func(auditArch, number uint32, args ...uint64) uint32 {
		data := make([]byte, 64) // The interpreter loads words big-endian.
		binary.BigEndian.PutUint32(data, number)
		binary.BigEndian.PutUint32(data[4:], auditArch)
		for i, arg := range args {
			binary.BigEndian.PutUint32(data[16+8*i:], uint32(arg))
			binary.BigEndian.PutUint32(data[20+8*i:], uint32(arg>>32))
		}
		action, err := machine.Run(data)
		testutil.RequireNoError(t, err)
		return uint32(action)
	}
}

func TestCompile_ReturnsExpectedActions(t *testing.T) {
	const (
		allowed = unix.SECCOMP_RET_ALLOW
		denied  = unix.SECCOMP_RET_USER_NOTIF
	)
	calls := []struct {
		name     string
		args     []uint64
		expected uint32
	}{
		{"read", nil, allowed},
		{"ptrace", nil, denied},
		{"mount", nil, denied},
		{"seccomp", nil, denied},
		{"clone3", nil, unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
		{"clone", []uint64{uint64(unix.SIGCHLD)}, allowed},
		{"clone", []uint64{unix.CLONE_NEWUSER}, denied},
		{"clone", []uint64{unix.CLONE_NEWCGROUP}, denied},
		{"clone", []uint64{unix.CLONE_PARENT}, denied},
		{"socket", []uint64{unix.AF_INET, unix.SOCK_STREAM | unix.SOCK_CLOEXEC}, allowed},
		{"socket", []uint64{unix.AF_INET, unix.SOCK_STREAM, unix.IPPROTO_SCTP}, denied},
		{"socket", []uint64{unix.AF_INET6, unix.SOCK_SEQPACKET}, denied},
		{"socket", []uint64{unix.AF_VSOCK, unix.SOCK_STREAM}, denied},
		{"socket", []uint64{1<<32 | unix.AF_ALG, unix.SOCK_SEQPACKET}, denied},
		{"ioctl", []uint64{1, unix.TCGETS}, allowed},
		{"ioctl", []uint64{1, unix.TIOCSTI}, denied},
		{"ioctl", []uint64{1, 1<<32 | unix.TIOCSTI}, denied},
		{"prctl", []uint64{unix.PR_SET_NAME}, allowed},
		{"prctl", []uint64{unix.PR_SET_SECCOMP}, denied},
		{"mknodat", []uint64{0, 0, unix.S_IFIFO | 0o666}, allowed},
		{"mknodat", []uint64{0, 0, unix.S_IFCHR}, denied},
		{"mknodat", []uint64{0, 0, unix.S_IFBLK}, denied},
		{"prlimit64", []uint64{0, 0, 8}, allowed},
		{"prlimit64", []uint64{1, 0, 0}, allowed},
		{"prlimit64", []uint64{1, 0, 8}, denied},
	}
	for arch, auditArch := range auditArchitectures {
		evaluateFilter := loadFilter(t, arch, allowlist.ListGroups())
		for _, call := range calls {
			number, err := libseccomp.GetSyscallFromNameByArch(call.name, arch)
			testutil.RequireNoError(t, err)
			if actual := evaluateFilter(auditArch, uint32(number), call.args...); actual != call.expected {
				t.Errorf("%v: %s%#x: expected action %#x, got %#x", arch, call.name, call.args, call.expected, actual)
			}
		}
		if actual := evaluateFilter(unix.AUDIT_ARCH_I386, 3); actual != unix.SECCOMP_RET_KILL_PROCESS {
			t.Errorf("%v: expected SECCOMP_RET_KILL_PROCESS for the i386 ABI, got %#x", arch, actual)
		}
	}
}

func TestResolveRules_AllowsAtMost200Syscalls(t *testing.T) {
	rules, _ := allowlist.ResolveRules(allowlist.ListGroups())
	var names []string
	for _, rule := range rules {
		names = append(names, rule.Names...)
	}
	syscallCount := len(slices.Compact(slices.Sorted(slices.Values(names))))
	t.Logf("%d syscalls", syscallCount)
	if syscallCount > 200 {
		t.Errorf("expected at most 200 allowed syscalls, got %d", syscallCount)
	}
}

func TestCompile_BaseGroupDeniesSocket(t *testing.T) {
	number, _ := libseccomp.GetSyscallFromNameByArch("socket", libseccomp.ArchAMD64)
	evaluateFilter := loadFilter(t, libseccomp.ArchAMD64, nil)
	actual := evaluateFilter(unix.AUDIT_ARCH_X86_64, uint32(number), unix.AF_UNIX)
	testutil.AssertEqual(t, actual, unix.SECCOMP_RET_USER_NOTIF)
}

func TestCompile_RejectsUnknownNames(t *testing.T) {
	_, err := Compile([]allowlist.Rule{{Names: []string{"raed"}}}, DenyWithNotify)
	testutil.AssertErrorContains(t, err, `"raed"`)
	_, err = allowlist.ResolveRules([]string{"socket"})
	testutil.AssertErrorContains(t, err, "sockets")
}

// libseccomp rejects a stub whose errno is that of the default action.
func TestCompile_AcceptsEachDenyAction(t *testing.T) {
	rules := testutil.Must(allowlist.ResolveRules(allowlist.ListGroups()))
	for _, action := range []DenyAction{DenyWithNotify, DenyWithEPERM} {
		_, err := Compile(rules, action)
		testutil.RequireNoError(t, err)
	}
}
