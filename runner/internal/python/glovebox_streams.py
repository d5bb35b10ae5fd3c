"""Keeps stdout live, as on a terminal, at the cost of a block buffer.

stdout is line-buffered. After every WRITES_PER_BATCH writes, a thread makes it block-buffered for
BATCH_SECONDS. A signal cannot replace that thread, because it would cut a large os.write short.
"""

import _thread
import atexit
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from typing import Any, NoReturn
else:  # The same functions, without the import of enum.
    import _signal as signal

WRITES_PER_BATCH = 500
BATCH_SECONDS = 0.1
JOIN_TIMEOUT_SECONDS = 5
# Audit events after which another process may write to stdout, or this one may not.
PROCESS_EVENTS = frozenset({"os.exec", "os.kill", "os.killpg", "os.posix_spawn", "os.system", "subprocess.Popen"})


class StdoutBatcher:
    def __init__(self, stdout: "Any") -> None:
        self.stdout = stdout
        self.write_raw = stdout.buffer.raw.write
        self.exit_immediately = os._exit
        self.write_count = 0
        self.has_hooks = False
        self.is_exiting = False
        self.batch_lock = _thread.allocate_lock()  # Held while a batch's thread runs.
        self.end_request = _thread.allocate_lock()  # Released to end a batch early.
        stdout.reconfigure(line_buffering=True)
        stdout.buffer.raw.write = self.write_and_count
        atexit.register(self.stop_batching)

    def write_and_count(self, data: bytes) -> "Any":
        self.write_count += 1
        if self.write_count % WRITES_PER_BATCH == 0 and not self.is_exiting:
            self.start_batch()
        return self.write_raw(data)

    def start_batch(self) -> None:
        if not self.has_hooks:
            self.has_hooks = True
            sys.addaudithook(self.handle_audit_event)
            os.register_at_fork(before=self.end_batch)
            setattr(os, "_exit", self.end_batch_and_exit)
        if self.batch_lock.acquire(blocking=False):
            self.end_request.acquire(blocking=False)
            try:
                _thread.start_new_thread(self.run_batch, ())
            except RuntimeError:  # The job is at its pids limit, so stdout stays line-buffered.
                self.batch_lock.release()

    def run_batch(self) -> None:
        try:
            signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
            self.stdout.reconfigure(line_buffering=False)
            self.end_request.acquire(timeout=BATCH_SECONDS)
            self.stdout.reconfigure(line_buffering=True)
            self.stdout.flush()
        except (OSError, ValueError):  # The program has closed or detached stdout.
            pass
        finally:
            self.batch_lock.release()

    def end_batch(self) -> None:
        """Returns when the batch's output has been written."""
        if self.batch_lock.locked():
            try:
                self.end_request.release()
            except RuntimeError:  # Another thread has made the request.
                pass
            if self.batch_lock.acquire(timeout=JOIN_TIMEOUT_SECONDS):
                self.batch_lock.release()

    def handle_audit_event(self, event: str, _arguments: object) -> None:
        if event in PROCESS_EVENTS:
            self.end_batch()

    def end_batch_and_exit(self, status: int) -> "NoReturn":
        self.end_batch()
        self.exit_immediately(status)

    def stop_batching(self) -> None:
        self.is_exiting = True
        self.end_batch()


def flush_and_die(_signal_number: int, _frame: object) -> None:
    """Handles the signal that the guest sends before SIGKILL."""
    for stream in (sys.__stdout__, sys.stdout, sys.__stderr__, sys.stderr):
        try:
            if stream is not None:
                stream.flush()
        except BaseException:
            pass
    signal.raise_signal(signal.SIGKILL)


def install_flush_handler() -> None:
    signal.signal(signal.SIGPWR, flush_and_die)  # The signal must equal python.FlushSignal.
