"""What the template and the fork server share: system calls, messages, and the state that a fork must renew."""

import _socket
import ctypes
import gc
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from functools import partial
    from typing import Any
else:  # The same class, without the import of functools.
    from _functools import partial

WORK_DIRECTORY = "/work"  # Must equal protocol.WorkDir.
CONTROL_FD = 3
WARM_UP_ITERATIONS = 3
MAX_MESSAGE_BYTES = 4096
PR_SET_DUMPABLE = 4

# The symbols are resolved once here instead of in each child.
libc = ctypes.PyDLL(None, use_errno=True)
prctl = libc.prctl


def check_result(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def receive_message(connection: _socket.socket) -> tuple[bytes, list[int]]:
    """Returns the next bytes on connection, and the descriptors that are attached to them."""
    data, ancillary_data, _, _ = connection.recvmsg(MAX_MESSAGE_BYTES, 256)
    return data, memoryview(ancillary_data[0][2]).cast("i").tolist() if ancillary_data else []


def build_reseed_calls(modules: "dict[str, Any]", has_packages: bool) -> "list[Callable[[], object]]":
    """Returns the calls that reseed every random generator, so that no two children share random state.

    The random module's own generator is reseeded when the job imports it. If has_packages, it is also
    reseeded here, because an extension module can import it without that being recorded.
    """
    reseed_calls: "list[Callable[[], object]]" = []
    if not modules.keys() & {"random", "numpy.random", "multiprocessing"}:
        return reseed_calls
    for instance in gc.get_objects():
        object_type = type(instance)
        if "random" in modules and object_type is modules["random"].Random:
            if has_packages or instance is not modules["random"]._inst:
                reseed_calls.append(partial(instance.seed))
        elif "numpy.random" in modules and issubclass(object_type, modules["numpy.random"].BitGenerator):
            reseed_calls.append(partial(object_type.__init__, instance))
    if "multiprocessing" in modules:
        process = modules["multiprocessing"].current_process()
        reseed_calls.append(partial(lambda: setattr(process, "authkey", os.urandom(32))))
    return reseed_calls


def warm_up(calls: "list[Callable[[], object]]") -> None:
    """Runs calls until the interpreter has specialized their bytecode, which each child would otherwise copy."""
    for call in calls * WARM_UP_ITERATIONS:
        call()
    gc.collect()
