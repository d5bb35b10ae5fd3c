package allowlist

// Linux constants for amd64 and arm64, defined here so that this package builds on any OS.
const (
	afUnix       = 1
	afInet       = 2
	afInet6      = 10
	afNetlink    = 16
	netlinkRoute = 0
	sockStream   = 1
	sockDatagram = 2
	sockTypeMask = 0xf
	protocolTCP  = 6
	protocolUDP  = 17

	deviceTypeBit = 0o20000 // Set in S_IFCHR and S_IFBLK, and not in S_IFIFO or S_IFREG.

	errnoInvalid      = 22
	errnoNoSyscall    = 38
	errnoNotSupported = 95

	cloneNewNamespaces = 0x7e020000
	// With CLONE_PARENT, a job could create a child of the template, which is outside the container.
	cloneParent         = 0x8000
	forbiddenCloneFlags = cloneNewNamespaces | cloneParent
)

var descriptorIoctls = []uint64{
	0x5401,     // TCGETS, which isatty uses
	0x802c542a, // TCGETS2
	0x540f,     // TIOCGPGRP
	0x5413,     // TIOCGWINSZ
	0x541b,     // FIONREAD
	0x5421,     // FIONBIO
	0x5450,     // FIONCLEX
	0x5451,     // FIOCLEX
	0x40049409, // FICLONE, which cp tries first and tmpfs does not support
	0xc0502100, // SECCOMP_IOCTL_NOTIF_RECV, on a descriptor that only the guest holds
	0xc0182101, // SECCOMP_IOCTL_NOTIF_SEND, on the same descriptor
}

var interfaceIoctls = []uint64{
	0x5411, // SIOCOUTQ
	0x8905, // SIOCATMARK
	0x8910, // SIOCGIFNAME
	0x8912, // SIOCGIFCONF
	0x8913, // SIOCGIFFLAGS
	0x8915, // SIOCGIFADDR
	0x8919, // SIOCGIFBRDADDR
	0x891b, // SIOCGIFNETMASK
	0x8921, // SIOCGIFMTU
	0x8927, // SIOCGIFHWADDR
	0x8933, // SIOCGIFINDEX
}

// pseudoTerminalIoctls excludes TIOCSTI, which injects terminal input, and TIOCSETD, which loads line disciplines.
var pseudoTerminalIoctls = []uint64{
	0x5402, 0x5403, 0x5404, // TCSETS, TCSETSW, TCSETSF
	0x402c542b, 0x402c542c, 0x402c542d, // their termios2 forms
	0x5409, 0x540a, 0x540b, // TCSBRK, TCXONC, TCFLSH
	0x540e,     // TIOCSCTTY
	0x5410,     // TIOCSPGRP
	0x5414,     // TIOCSWINSZ
	0x5422,     // TIOCNOTTY
	0x5441,     // TIOCGPTPEER
	0x80045430, // TIOCGPTN
	0x40045431, // TIOCSPTLCK
}

var ownProcessPrctls = []uint64{
	1, 2, // PR_SET_PDEATHSIG, PR_GET_PDEATHSIG
	3, 4, // PR_GET_DUMPABLE, PR_SET_DUMPABLE
	15, 16, // PR_SET_NAME, PR_GET_NAME
	21,     // PR_GET_SECCOMP
	23,     // PR_CAPBSET_READ
	36, 37, // PR_SET_CHILD_SUBREAPER, PR_GET_CHILD_SUBREAPER
	38, 39, // PR_SET_NO_NEW_PRIVS, PR_GET_NO_NEW_PRIVS
	51,         // PR_SVE_GET_VL, which the JVM calls on arm64
	0x53564d41, // PR_SET_VMA, which names mappings
}
