package allowlist

import "slices"

// groups maps a group name to its rules. A syscall that an architecture lacks,
// such as open on arm64, adds no rule on that architecture.
var groups = map[string][]Rule{
	Base: slices.Concat(
		// File descriptor I/O.
		allowSyscalls(`read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek
			open openat creat close close_range dup dup2 dup3 fcntl flock pipe2 sendfile copy_file_range`),
		// File metadata. Denying faccessat2 would make `test -x` return false with no error.
		allowSyscalls(`fstat newfstatat statx statfs fstatfs access faccessat faccessat2
			readlink readlinkat getdents64 getcwd chdir fchdir`),
		// File modification, which only the private tmpfs mounts permit. Without a
		// capability, chown can only set the current owner, as tar and cp do.
		allowSyscalls(`mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2 link linkat symlink symlinkat
			chmod fchmod fchmodat chown fchown fchownat lchown umask utimensat
			truncate ftruncate fallocate fsync fdatasync fadvise64`),
		allowSyscalls(`brk mmap munmap mremap mprotect madvise msync`),
		// Processes and threads, all inside the job's PID namespace and cgroup.
		allowSyscalls(`vfork execve exit exit_group wait4 waitid pidfd_open pidfd_send_signal setpgid setsid
			futex set_tid_address set_robust_list rseq arch_prctl sched_yield sched_getaffinity`),
		allowSyscalls("clone", Condition{ArgIndex: 0, Mask: forbiddenCloneFlags}),
		allowSyscalls(`getpid getppid gettid getuid geteuid getgid getegid getgroups getresuid getresgid
			getpgrp getpgid getsid getrusage uname sysinfo times getrandom`),
		// A process may read any rlimits but set only its own, because the guest has the same UID.
		allowSyscalls("prlimit64", matchArg(0, 0)),
		allowSyscalls("prlimit64", matchArg(2, 0)),
		allowSyscalls(`rt_sigaction rt_sigprocmask rt_sigreturn rt_sigsuspend rt_sigtimedwait rt_sigpending
			sigaltstack kill tgkill pause restart_syscall`),
		allowSyscalls(`clock_gettime clock_getres clock_nanosleep nanosleep gettimeofday alarm setitimer getitimer`),
		allowSyscalls(`poll ppoll pselect6 epoll_create1 epoll_ctl epoll_wait epoll_pwait eventfd2`),
		// Runtimes use a socket pair as a pipe. It is connected to no other endpoint.
		allowSyscalls("socketpair", matchArg(0, afUnix)),
		allowSyscalls(`sendmsg recvmsg sendto recvfrom shutdown`),
		allowArgValues("ioctl", 1, descriptorIoctls...),
		allowArgValues("prctl", 0, ownProcessPrctls...),
	),

	// The network namespace has only a loopback interface. Address families that are
	// not namespaced (AF_ALG, AF_VSOCK) and rarely used protocols are excluded.
	"sockets": slices.Concat(
		allowSyscalls(`bind listen accept accept4 connect getsockname getpeername getsockopt setsockopt sendmmsg`),
		allowSyscalls("socket", matchArg(0, afUnix)),
		allowInternetSockets(afInet),
		allowInternetSockets(afInet6),
		// For getifaddrs. Without a capability, NETLINK_ROUTE is read-only.
		allowSyscalls("socket", matchArg(0, afNetlink), matchArg(2, netlinkRoute)),
		allowArgValues("ioctl", 1, interfaceIoctls...),
	),

	// System V objects belong to the job's IPC namespace and are destroyed with it.
	"ipc": allowSyscalls(`shmget shmat shmdt shmctl semget semtimedop semctl msgget msgsnd msgrcv msgctl`),

	// Syscalls that general-purpose programs use and a file parser does not.
	"extras": slices.Concat(
		allowSyscalls(`inotify_init inotify_init1 inotify_add_watch inotify_rm_watch
			epoll_create signalfd4 rt_sigqueueinfo`),
		allowSyscalls(`timer_create timer_settime timer_gettime timer_delete
			timerfd_create timerfd_settime timerfd_gettime`),
		allowSyscalls(`memfd_create execveat mlock munlock`),
		// FIFOs and regular files only: gVisor creates device nodes without a capability check.
		allowSyscalls("mknodat", Condition{ArgIndex: 2, Mask: deviceTypeBit}),
		allowSyscalls(`getpriority setpriority getcpu sched_setaffinity sched_getparam sched_getscheduler
			sched_get_priority_max sched_get_priority_min`),
		// posix_spawn and shells set the IDs that they already have. No other ID is available.
		allowSyscalls(`setuid setgid setresuid setresgid capget`),
		allowArgValues("ioctl", 1, pseudoTerminalIoctls...),
	),
}

func allowInternetSockets(family uint64) []Rule {
	var rules []Rule
	for _, socket := range []struct{ socketType, protocol uint64 }{
		{sockStream, 0}, {sockStream, protocolTCP}, {sockDatagram, 0}, {sockDatagram, protocolUDP},
	} {
		typeCondition := Condition{ArgIndex: 1, Mask: sockTypeMask, Value: socket.socketType}
		rules = append(rules, allowSyscalls("socket", matchArg(0, family), typeCondition, matchArg(2, socket.protocol))...)
	}
	return rules
}

// Stub lists syscalls for which the filter returns Errno without executing them. They
// are not reported as denied, because programs routinely probe them and fall back.
type Stub struct {
	Names []string
	Errno uint
}

// ListStubs returns the stubs that every filter includes.
func ListStubs() []Stub {
	return []Stub{
		// clone3 passes its flags in memory, which a filter cannot read; libc falls back to clone.
		{[]string{"clone3", "openat2", "io_uring_setup", "membarrier", "epoll_pwait2", "pkey_alloc",
			"get_mempolicy", "set_mempolicy", "mbind"}, errnoNoSyscall},
		// The errno of a file system without extended attributes.
		{[]string{"getxattr", "lgetxattr", "fgetxattr", "listxattr", "llistxattr", "flistxattr", "setxattr",
			"lsetxattr", "fsetxattr", "removexattr", "lremovexattr", "fremovexattr"}, errnoNotSupported},
		// Kernel bugs in splice have allowed writes to read-only files. Callers fall back to read and write.
		{[]string{"splice"}, errnoInvalid},
		// ncurses calls these on every start, to set the IDs that it already has.
		{[]string{"setfsuid", "setfsgid"}, errnoNoSyscall},
		// A job's files are in memory, so these would flush only the host's disks.
		{[]string{"sync", "syncfs"}, 0},
	}
}
