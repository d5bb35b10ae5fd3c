//go:build ignore

// The image adds this file to package runtime, because Go ignores RLIMIT_STACK
// and has no other setting for the stack size that leaves a program's source unchanged.

package runtime

// init limits each goroutine's stack to GLOVEBOX_STACK, which has the syntax of GOMEMLIMIT.
func init() {
	if limit, ok := parseByteCount(gogetenv("GLOVEBOX_STACK")); ok && limit > 0 {
		// A stack's size is a power of two, so this allows the smallest one that holds limit bytes.
		maxstacksize = uintptr(2*limit - 1)
	}
}
