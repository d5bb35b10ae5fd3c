"""The fork server: a waiting interpreter that forks one child for each case of a job."""

import _socket
import gc
import os
import resource
import sys

import glovebox_streams
from glovebox_fork import PR_SET_DUMPABLE, check_result, prctl, receive_message

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from collections.abc import Callable
else:  # The same functions, without the import of enum.
    import _signal as signal


def serve_cases(control: _socket.socket, descriptors: list[int], reseed_calls: "list[Callable[[], object]]") -> None:
    """Forks a child for each set of descriptors 0 to 3 that the guest sends. Returns only in a child.

    It replies with the child's PID, and after one more byte from the guest, with the child's wait status and
    peak RSS. The cases have this process's UID. It never runs their code, and they cannot read it or run its
    signal handlers. After each case the guest checks what they can change, such as its pending signals.
    """
    check_result(prctl(PR_SET_DUMPABLE, 0, None, None, None))
    signal.signal(signal.SIGPWR, signal.SIG_IGN)
    signal.pthread_sigmask(
        signal.SIG_BLOCK, signal.valid_signals() - {signal.SIGCHLD, signal.SIGCONT, signal.SIGPWR})
    sys.modules["resource"] = resource  # os.wait4 imports it, and must not find the job's module of that name.
    server_pid = os.getpid()
    gc.freeze()
    while pid := os.fork():
        for descriptor in descriptors:
            os.close(descriptor)
        control.send(b"%d %d" % (pid, server_pid))
        control.recv(1)
        _, status, usage = os.wait4(pid, 0)
        control.send(b"%d %d" % (status, usage.ru_maxrss))
        _, descriptors = receive_message(control)
        if not descriptors:
            os._exit(0)
    for target_fd, descriptor in enumerate(descriptors):
        os.dup2(descriptor, target_fd)
        os.close(descriptor)
    os.setsid()
    check_result(prctl(PR_SET_DUMPABLE, 1, None, None, None))
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    for call in reseed_calls:
        call()
    glovebox_streams.install_flush_handler()
    control.send(b"\0")
