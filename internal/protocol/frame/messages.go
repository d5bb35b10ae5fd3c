package frame

import "slices"

// Setup configures a new guest. It contains no data from a job.
type Setup struct {
	// Rootfs is nil if a container runtime has already built the container.
	Rootfs *RootfsConfig
	// SeccompFilter is the job's BPF program.
	SeccompFilter string
	// SeccompNotify is true if SeccompFilter sends denied syscalls to a listener.
	SeccompNotify bool
	// Process configures the process that waits for the first step, if it has a WaitingCommand.
	Process ProcessConfig
	// ProcFiles names the files in /proc/self to return in Ready, for a
	// container whose processes are not visible in the host's /proc.
	ProcFiles []string
}

func (m *Setup) visitFields(c *codec) {
	visitOptional(c, &m.Rootfs, (*RootfsConfig).visitFields)
	visitString(c, &m.SeccompFilter)
	visitBool(c, &m.SeccompNotify)
	m.Process.visitFields(c)
	visitList(c, &m.ProcFiles, visitString)
}

// ProcessConfig holds the settings of a step's process that cannot change once it has started.
type ProcessConfig struct {
	// WaitingCommand, if not empty, is started before the step; see profiles.Profile.Waiting.
	WaitingCommand []string
	Env            []string
	// StackBytes is the soft RLIMIT_STACK.
	StackBytes int64
	// StdinIsFile makes stdin a read-only regular file instead of a pipe.
	StdinIsFile bool
}

// Equal reports whether a process that was started with m can serve a step that needs other.
func (m *ProcessConfig) Equal(other ProcessConfig) bool {
	return slices.Equal(m.WaitingCommand, other.WaitingCommand) && slices.Equal(m.Env, other.Env) &&
		m.StackBytes == other.StackBytes && m.StdinIsFile == other.StdinIsFile
}

func (m *ProcessConfig) visitFields(c *codec) {
	visitList(c, &m.WaitingCommand, visitString)
	visitList(c, &m.Env, visitString)
	visitInteger(c, &m.StackBytes)
	visitBool(c, &m.StdinIsFile)
}

// RootfsConfig is the part of an OCI spec that the guest applies inside its namespaces.
type RootfsConfig struct {
	Hostname string
	Mounts   []Mount
	// MaskedPaths each get an empty file or directory mounted over them, if they exist.
	MaskedPaths []string
	// ForkFromTemplate is true if the template forks the waiting process.
	ForkFromTemplate bool
}

func (m *RootfsConfig) visitFields(c *codec) {
	visitString(c, &m.Hostname)
	visitList(c, &m.Mounts, func(c *codec, mount *Mount) {
		visitString(c, &mount.Type)
		visitString(c, &mount.Target)
		visitString(c, &mount.Data)
		visitInteger(c, &mount.Flags)
	})
	visitList(c, &m.MaskedPaths, visitString)
	visitBool(c, &m.ForkFromTemplate)
}

// Mount holds the arguments of mount(2) for a new file system.
type Mount struct {
	Type, Target, Data string
	Flags              uintptr
}

// SupervisorConfig holds the settings that all containers of a supervisor share.
type SupervisorConfig struct {
	// ImageDir and ToolsLayerDir are relative to the supervisor's working directory.
	ImageDir, ToolsLayerDir string
	Devices                 []string
	Rlimits                 []Rlimit
	OOMScoreAdj             int
	UID                     int
	// HostIDCount is the number of IDs mapped in the supervisor's user namespace.
	HostIDCount int
	// Template, if not nil, gives the template's Process and Rootfs.
	Template *Setup
}

func (m *SupervisorConfig) visitFields(c *codec) {
	visitString(c, &m.ImageDir)
	visitString(c, &m.ToolsLayerDir)
	visitList(c, &m.Devices, visitString)
	visitList(c, &m.Rlimits, func(c *codec, rlimit *Rlimit) {
		visitInteger(c, &rlimit.Resource)
		visitInteger(c, &rlimit.Limit)
	})
	visitInteger(c, &m.OOMScoreAdj)
	visitInteger(c, &m.UID)
	visitInteger(c, &m.HostIDCount)
	visitOptional(c, &m.Template, (*Setup).visitFields)
}

// Rlimit is a resource limit whose soft and hard values are both Limit.
type Rlimit struct {
	Resource int
	Limit    uint64
}

// Ready reports that the guest has applied its Setup.
type Ready struct {
	// ProcFileContents has one entry for each name in Setup.ProcFiles, in the same order.
	ProcFileContents []string
}

func (m *Ready) visitFields(c *codec) {
	visitList(c, &m.ProcFileContents, visitString)
}
