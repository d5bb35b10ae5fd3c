package goruntime

import (
	"os"
	"strconv"
	"time"
)

// sysmonTimerSlack is about how long a blocking system call can delay other goroutines when no other P is idle.
const sysmonTimerSlack = time.Millisecond

// ThrottleSysmon slows the runtime's monitor thread, which otherwise wakes every 20 µs while the process
// makes system calls. It has no effect without CAP_SYS_NICE. It does not suit a process that waits for fsync.
func ThrottleSysmon() {
	tasks, err := os.Open("/proc/self/task")
	if err != nil {
		return
	}
	defer tasks.Close()
	// Threads are listed in the order of their creation, and sysmon is the first that the runtime creates.
	if threadIDs, _ := tasks.Readdirnames(2); len(threadIDs) == 2 {
		slack := strconv.FormatInt(sysmonTimerSlack.Nanoseconds(), 10)
		_ = os.WriteFile("/proc/"+threadIDs[1]+"/timerslack_ns", []byte(slack), 0)
	}
}
