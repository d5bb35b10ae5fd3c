"""The template: a started interpreter that forks one child into each new container."""

import _socket
import ctypes
import gc
import os
import select
import sys

import glovebox_memory
import glovebox_prefault
from glovebox_fork import (
    CONTROL_FD, PR_SET_DUMPABLE, WORK_DIRECTORY, check_result, libc, prctl, receive_message, warm_up)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

CLONE_NEWPID = 0x20000000
NON_PID_NAMESPACES = 0x5E020000  # user, mount, network, IPC, UTS and cgroup
PR_CAPBSET_DROP = 24
PR_SET_NO_NEW_PRIVS = 38
CAPABILITY_VERSION_3 = 0x20080522
SECCOMP_SET_MODE_FILTER = 1
SECCOMP_FILTER_FLAG_NEW_LISTENER = 8

# The symbols are resolved once here instead of in each child.
setns = libc.setns
capset = libc.capset
syscall = libc.syscall


def fork_children(request_socket: _socket.socket) -> list[int]:
    """Forks a child for each guest's request. Returns only in a child, with the guest's pidfd and the child's fds."""
    poller = select.poll()
    poller.register(request_socket, select.POLLIN)
    children: dict[int, tuple[int, int]] = {}
    while True:
        for ready_fd, _ in poller.poll():
            if ready_fd in children:
                pid, status_fd = children.pop(ready_fd)
                _, status, usage = os.wait4(pid, 0)
                try:
                    os.write(status_fd, b"%d %d" % (status, usage.ru_maxrss))
                except BrokenPipeError:
                    pass  # The child's container has been removed.
                poller.unregister(ready_fd)
                os.close(ready_fd)
                os.close(status_fd)
                continue
            guest_pidfd, status_fd, *child_fds = receive_message(request_socket)[1]
            try:
                check_result(setns(guest_pidfd, CLONE_NEWPID))
                pid = os.fork()
            except OSError:
                os.close(status_fd)  # The guest reads EOF on its descriptors and reports a setup error.
            else:
                if pid == 0:
                    return [guest_pidfd, *child_fds]
                child_pidfd = os.pidfd_open(pid)
                children[child_pidfd] = (pid, status_fd)
                poller.register(child_pidfd, select.POLLIN)
            for descriptor in (guest_pidfd, *child_fds):
                os.close(descriptor)


def run_template(
    control: _socket.socket, reseed_calls: "list[Callable[[], object]]", bpf_program: bytes, seccomp_number: int,
    uid: int, rehearse: "Callable[[], object] | None",
) -> None:
    """Runs the template. Returns only in a child with the same confinement as its guest, which the worker verifies."""
    instructions = ctypes.create_string_buffer(bpf_program)
    program = (ctypes.c_uint64 * 2)(len(bpf_program) // 8, ctypes.addressof(instructions))
    capability_header = (ctypes.c_uint32 * 2)(CAPABILITY_VERSION_3, 0)
    no_capabilities = bytes(24)
    warm_up(reseed_calls)
    glovebox_memory.optimize_for_fork(libc)
    gc.freeze()
    written_ranges = rehearse and glovebox_prefault.record_written_pages(rehearse)

    guest_pidfd, *descriptors = fork_children(control)
    for target_fd in range(CONTROL_FD + 1):
        os.dup2(descriptors[target_fd], target_fd)
    for cgroup_fd in descriptors[CONTROL_FD + 1:]:
        os.write(cgroup_fd, b"0")
    check_result(setns(guest_pidfd, NON_PID_NAMESPACES))
    os.closerange(CONTROL_FD + 1, 2**31 - 1)
    os.chdir(WORK_DIRECTORY)
    os.setsid()  # Otherwise kill(0) would signal the template's process group.
    capability = 0
    while prctl(PR_CAPBSET_DROP, capability, None, None, None) == 0:
        capability += 1
    os.setresgid(uid, uid, uid)
    os.setresuid(uid, uid, uid)
    check_result(capset(capability_header, no_capabilities))
    check_result(prctl(PR_SET_DUMPABLE, 1, None, None, None))  # A UID change clears it; /dev/stdout needs it.
    check_result(prctl(PR_SET_NO_NEW_PRIVS, 1, None, None, None))
    listener_fd = check_result(
        syscall(seccomp_number, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, program))
    for call in reseed_calls:
        call()
    control.sendmsg([b"\0"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, listener_fd.to_bytes(4, sys.byteorder))])
    os.close(listener_fd)
    if written_ranges:
        glovebox_prefault.copy_pages_while_idle(control, written_ranges)
