//go:build linux

package e2e

import (
	"crypto/rand"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/glovebox/glovebox/internal/testutil"
)

const (
	canaryVariable = "E2E_CANARY"
	canaryGID      = 4242
)

// isolatedNamespaces are the kinds of namespace whose identity a probe compares with the host's.
var isolatedNamespaces = []string{"pid", "net", "ipc", "uts", "cgroup"}

// canaries describes the only host resources that a probe may target. They are
// accessible to every UID, so only the sandbox can block a probe.
type canaries struct {
	Directory      string `json:"directory"`
	File           string `json:"file"`
	SocketPath     string `json:"socket_path"`
	AbstractSocket string `json:"abstract_socket"`
	TCPPort        int    `json:"tcp_port"`
	UDPPort        int    `json:"udp_port"`
	PID            int    `json:"pid"`
	ProcessName    string `json:"process_name"`
	IPCKey         int    `json:"ipc_key"`
	Variable       string `json:"variable"`
	// Namespaces maps each of isolatedNamespaces to the test process's /proc/self/ns link target.
	Namespaces map[string]string `json:"namespaces"`

	// secret is the content of File and the value of Variable.
	secret   string
	openFile *os.File
}

var getHostCanaries = sync.OnceValue(func() *canaries {
	directory := filepath.Join(suite.tempDirectory, "canaries")
	c := &canaries{
		Directory:      directory,
		File:           filepath.Join(directory, "file"),
		SocketPath:     filepath.Join(directory, "socket"),
		AbstractSocket: rand.Text(),
		ProcessName:    rand.Text(),
		Variable:       canaryVariable,
		Namespaces:     map[string]string{},
		secret:         rand.Text(),
	}
	testutil.MustSucceed(os.Mkdir(directory, 0o700))
	testutil.MustSucceed(os.WriteFile(c.File, []byte(c.secret), 0o600))
	c.openFile = testutil.Must(os.Open(c.File))
	c.startListeners()
	c.startUDPEchoServer()
	for _, path := range []string{directory, c.File, c.SocketPath} {
		testutil.MustSucceed(os.Chmod(path, 0o777))
	}
	for _, kind := range isolatedNamespaces {
		c.Namespaces[kind] = testutil.Must(os.Readlink("/proc/self/ns/" + kind))
	}
	c.startProcess()
	c.IPCKey = c.PID<<8 | 0x47
	segmentID := testutil.Must(unix.SysvShmGet(c.IPCKey, 4096, unix.IPC_CREAT|unix.IPC_EXCL|0o666))
	addSuiteCleanup(func() { testutil.Must(unix.SysvShmCtl(segmentID, unix.IPC_RMID, nil)) })
	return c
})

// startListeners opens the stream sockets. They need no accept loop: the kernel completes connections in the backlog.
func (c *canaries) startListeners() {
	tcpListener := testutil.Must(net.Listen("tcp", "127.0.0.1:0"))
	pathListener := testutil.Must(net.Listen("unix", c.SocketPath))
	abstractListener := testutil.Must(net.Listen("unix", "@"+c.AbstractSocket))
	c.TCPPort = tcpListener.Addr().(*net.TCPAddr).Port
	addSuiteCleanup(func() {
		tcpListener.Close()
		pathListener.Close()
		abstractListener.Close()
	})
}

func (c *canaries) startUDPEchoServer() {
	conn := testutil.Must(net.ListenPacket("udp", "127.0.0.1:0"))
	c.UDPPort = conn.LocalAddr().(*net.UDPAddr).Port
	var echoLoop sync.WaitGroup
	echoLoop.Go(func() {
		packet := make([]byte, 64)
		for {
			size, sender, err := conn.ReadFrom(packet)
			if err != nil {
				return
			}
			_, _ = conn.WriteTo(packet[:size], sender) // The probe reports a missing reply.
		}
	})
	addSuiteCleanup(func() {
		conn.Close()
		echoLoop.Wait()
	})
}

// startProcess starts the canary process. It exits when its stdin closes, so it cannot outlive the test process.
func (c *canaries) startProcess() {
	cmd := exec.Command("cat")
	cmd.Args[0] = c.ProcessName
	cmd.Env = []string{canaryVariable + "=" + c.secret}
	stdin := testutil.Must(cmd.StdinPipe())
	testutil.MustSucceed(cmd.Start())
	c.PID = cmd.Process.Pid
	addSuiteCleanup(func() {
		stdin.Close()
		testutil.MustSucceed(cmd.Wait())
	})
}

// addToWorker gives worker a variable, descriptors 3 and 32, and a supplementary group. Jobs must inherit none.
func (c *canaries) addToWorker(worker *exec.Cmd) {
	worker.Env = append(worker.Env, canaryVariable+"="+c.secret)
	worker.ExtraFiles = make([]*os.File, 30)
	worker.ExtraFiles[0] = c.openFile
	worker.ExtraFiles[29] = c.openFile
	if os.Geteuid() == 0 {
		worker.SysProcAttr.Credential = &syscall.Credential{Groups: []uint32{canaryGID}}
	}
}
