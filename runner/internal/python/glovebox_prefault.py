"""Lets a template's child take its job's page faults while it waits in the pool."""

import _socket
import ctypes
import os
import select
import sys

from glovebox_fork import libc
from glovebox_memory import MADV_POPULATE_WRITE, list_mappings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

PAGE_BYTES = os.sysconf("SC_PAGESIZE")
# The copies count against the job's memory limit.
MAX_COPIED_BYTES = 8 << 20
# The job may not need the pages, so they are copied once a CPU is spare, or after all of these delays.
CHECK_DELAYS_MILLISECONDS = (10, 20, 40, 80, 160, 320, 640)
# A job waits for at most one range.
MAX_RANGE_BYTES = 64 * 1024
REHEARSAL_TIMEOUT_SECONDS = 5
# The top byte of a pagemap entry for an anonymous page that is present and mapped only once.
PRIVATE_PAGE_FLAGS = 0x81

madvise = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int)(("madvise", libc))
memchr = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int, ctypes.c_size_t)(("memchr", libc))


def record_written_pages(rehearse: "Callable[[], object]") -> "Sequence[int]":
    """Calls rehearse in a fork. Returns the address and size of each range that it wrote, or none if it failed."""
    mappings = [(start, end) for start, end, permissions, _ in list_mappings() if permissions == b"rw-p"]
    read_fd, write_fd = os.pipe()
    if not (pid := os.fork()):
        try:
            libc.alarm(REHEARSAL_TIMEOUT_SECONDS)
            rehearse()
            with open(write_fd, "wb") as pipe:
                pipe.write(b"".join(number.to_bytes(8, sys.byteorder) for number in list_private_ranges(mappings)))
        finally:
            os._exit(0)
    os.close(write_fd)
    with open(read_fd, "rb") as pipe:
        ranges = memoryview(pipe.read()).cast("Q")
    os.waitpid(pid, 0)
    return ranges


def list_private_ranges(mappings: list[tuple[int, int]]) -> list[int]:
    """Returns the address and size of the first ranges in mappings that this process does not share."""
    with open("/proc/self/pagemap", "rb", buffering=0) as pagemap:
        flags = [os.pread(pagemap.fileno(), (end - start) // PAGE_BYTES * 8, start // PAGE_BYTES * 8)[7::8]
                 for start, end in mappings]
    addresses = [start + index * PAGE_BYTES for (start, _), page_flags in zip(mappings, flags)
                 for index, value in enumerate(page_flags) if value == PRIVATE_PAGE_FLAGS]
    ranges: list[int] = []
    for address in addresses[:MAX_COPIED_BYTES // PAGE_BYTES]:
        if ranges and ranges[-2] + ranges[-1] == address and ranges[-1] < MAX_RANGE_BYTES:
            ranges[-1] += PAGE_BYTES
        else:
            ranges.extend((address, PAGE_BYTES))
    return ranges


def has_spare_cpu() -> bool:
    """Returns whether the host's runnable threads, which include this one, leave a CPU unused."""
    with open("/proc/loadavg", "rb", buffering=0) as file:
        runnable_count = int(file.read().split()[3].partition(b"/")[0])
    return runnable_count < max(len(os.sched_getaffinity(0)), 2)


def copy_pages_while_idle(control: _socket.socket, ranges: "Sequence[int]") -> None:
    """Takes a write fault on each page of ranges, without changing it, until control is readable."""
    poller = select.poll()
    poller.register(control, select.POLLIN)
    for delay in CHECK_DELAYS_MILLISECONDS:
        if poller.poll(delay) or has_spare_cpu():
            break
    for index in range(0, len(ranges), 2):
        if poller.poll(0):
            return
        address, size = ranges[index], ranges[index + 1]
        if madvise(address, size, MADV_POPULATE_WRITE) == 0:
            for page in range(address, address + size, PAGE_BYTES):
                memchr(page, 0, 1)  # Under shadow paging, the first access faults again.
