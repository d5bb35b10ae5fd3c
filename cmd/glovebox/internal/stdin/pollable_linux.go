package stdin

import (
	"fmt"
	"io/fs"
	"os"
	"syscall"
)

// ReopenPollable returns a new non-blocking descriptor of file if that is a pipe, and otherwise nil. A read of it
// waits in the runtime's poller, and not in a system call that occupies a P. The mode of file, which other
// processes may share, is not changed.
func ReopenPollable(file *os.File) *os.File {
	if info, err := file.Stat(); err != nil || info.Mode().Type() != fs.ModeNamedPipe {
		return nil
	}
	reopened, _ := os.OpenFile(fmt.Sprintf("/proc/self/fd/%d", file.Fd()), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	return reopened
}
