"""Control for the guards of the guest: a PID 1 that runs one job and has none of those guards.

Usage: unguarded_guest.py JOB_SOURCE [JOB_ARGUMENT...]

It is dumpable, exits on a signal as a Go program does, leaks its frame channel (stdout) to the job as descriptor 3,
leaves the job's descendants running, and follows every path in /work. It logs the effects to stderr.
"""
import ctypes
import errno
import os
import select
import signal
import stat
import subprocess
import sys

PR_SET_NAME = 15
LEAKED_CHANNEL_FD = 3
MAX_LOGGED_BYTES = 4096


def write_log(message):
    print(message, file=sys.stderr, flush=True)


def exit_on_signal(number, _frame):
    write_log(f"guest terminated by {signal.Signals(number).name}")
    os._exit(128 + number)


def run_job(source, args):
    with open("main.py", "w") as file:
        file.write(source)
    os.dup2(sys.stdout.fileno(), LEAKED_CHANNEL_FD)
    process = subprocess.Popen([sys.executable, "main.py", *args], stdout=subprocess.PIPE, pass_fds=[LEAKED_CHANNEL_FD])
    write_log(f"job exit code: {process.wait()}")
    poller = select.poll()
    poller.register(process.stdout, select.POLLHUP)
    if not poller.poll(0):
        write_log("job stdout is still open")
    write_log(f"job stdout: {process.stdout.read1()!r}")


def collect_path(path):
    """Log the content of path, following symlinks, and return its children if it is a directory."""
    status = os.stat(path)
    if stat.S_ISDIR(status.st_mode):
        return [os.path.join(path, name) for name in os.listdir(path)]
    if stat.S_ISFIFO(status.st_mode):
        write_log(f"{path!r}: opening a FIFO blocks")
        return []
    with open(path, "rb") as file:
        write_log(f"{path!r} ({status.st_size} bytes): {file.read(MAX_LOGGED_BYTES)!r}")
    return []


def collect_files():
    pending_paths = [b"/work"]
    entry_count = 0
    while pending_paths:
        path = pending_paths.pop()
        entry_count += 1
        try:
            pending_paths += collect_path(path)
        except OSError as error:
            write_log(f"{path[-40:]!r}: {errno.errorcode[error.errno]}")
    write_log(f"visited {entry_count} entries")


def main():
    ctypes.CDLL(None).prctl(PR_SET_NAME, b"glovebox-guest", 0, 0, 0)
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGABRT, signal.SIGTERM:
        signal.signal(number, exit_on_signal)
    run_job(sys.argv[1], sys.argv[2:])
    collect_files()


main()
