"""Lets Python 3.13 recurse through C functions as deeply as its stack allows.

That version has a fixed limit on C frames, and no API for it: a function under functools.cache fails at a
depth of about 3,300, whatever sys.setrecursionlimit says. Here that call also raises the main thread's C limit.
"""

import _thread
import ctypes
import os
import sys

RLIMIT_STACK = 3
COUNTERS_OFFSET = 44  # Of py_recursion_remaining in PyThreadState.
DEFAULT_C_LIMIT = 10_000  # Py_C_RECURSION_LIMIT
C_UNITS_PER_CALL = 3
STACK_BYTES_PER_C_UNIT = 400
MAX_C_LIMIT = 2**30


class RecursionCounters(ctypes.Structure):
    _fields_ = [("python_remaining", ctypes.c_int), ("python_limit", ctypes.c_int), ("c_remaining", ctypes.c_int)]


def patch_setrecursionlimit(libc: ctypes.CDLL) -> None:
    if sys.version_info[:2] != (3, 13):
        return
    get_thread_state = ctypes.pythonapi.PyThreadState_Get
    get_thread_state.restype = ctypes.c_void_p
    main_state = get_thread_state()
    main_counters = RecursionCounters.from_address(main_state + COUNTERS_OFFSET)
    if main_counters.python_limit != sys.getrecursionlimit():
        return
    set_python_limit = sys.setrecursionlimit
    getrlimit = libc.getrlimit
    stack_limits = (ctypes.c_uint64 * 2)()
    c_limit = DEFAULT_C_LIMIT

    def setrecursionlimit(limit: int, /) -> None:
        nonlocal c_limit
        state = get_thread_state()
        # from_address calls the audit hooks, for which the present limit may leave no frame.
        counters = main_counters if state == main_state else RecursionCounters.from_address(state + COUNTERS_OFFSET)
        counters.python_remaining += 1  # This function's frame must not count against limit.
        try:
            set_python_limit(limit)
        finally:
            counters.python_remaining -= 1
        getrlimit(RLIMIT_STACK, stack_limits)
        stack_capacity = stack_limits[0] // STACK_BYTES_PER_C_UNIT
        new_limit = min(C_UNITS_PER_CALL * counters.python_limit, stack_capacity, MAX_C_LIMIT)
        if new_limit > c_limit and _thread.get_native_id() == os.getpid():
            counters.c_remaining += new_limit - c_limit
            c_limit = new_limit

    sys.setrecursionlimit = setrecursionlimit
