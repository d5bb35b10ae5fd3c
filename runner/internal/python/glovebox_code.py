"""Moves the code that a template's warm-up runs into adjacent pages.

The interpreter writes to the bytecode that it runs, so a fork copies each page that has such code.
"""

import ctypes
import gc
import sys
from types import CodeType, FrameType, FunctionType

import glovebox_memory
from glovebox_fork import libc

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

FUNCTION_CODE_OFFSET = 48  # Of func_code in PyFunctionObject.


def warm_up_and_compact(calls: "list[Callable[[], object]]") -> None:
    """Runs calls: to load what they need, to find their code, and twice more, which specializes the moved code."""
    for call in calls:
        call()
    if calls and glovebox_memory.HAS_KNOWN_LAYOUT:
        move_code(list_called_code(calls))
    for call in calls * 2:
        call()
    gc.collect()


def list_called_code(calls: "list[Callable[[], object]]") -> dict[int, CodeType]:
    """Returns by ID the code that calls run, in the order of first use."""
    codes: dict[int, CodeType] = {}

    def record_call(frame: FrameType, _event: str, _argument: object) -> None:
        codes[id(frame.f_code)] = frame.f_code

    sys.settrace(record_call)
    for call in calls:
        call()
    sys.settrace(None)
    return codes


def move_code(codes: dict[int, CodeType]) -> None:
    """Makes each function whose code is in codes use a copy of it."""
    copies: dict[int, CodeType] = {}

    def get_copy(code: CodeType) -> CodeType:
        if id(code) not in copies:
            constants = [get_copy(value) if id(value) in codes else value for value in code.co_consts]
            copies[id(code)] = code.replace(co_consts=tuple(constants))
        return copies[id(code)]

    for code in codes.values():
        code.co_code  # replace() would cache this between the copies.
    glovebox_memory.fill_free_blocks(libc)
    for code in codes.values():
        get_copy(code)
    for function in gc.get_objects():
        if type(function) is FunctionType and (copy := copies.get(id(function.__code__))):
            # An assignment to __code__ would stop the interpreter from specializing calls of function.
            field = ctypes.c_size_t.from_address(id(function) + FUNCTION_CODE_OFFSET)
            if field.value == id(function.__code__):
                ctypes.pythonapi.Py_IncRef(ctypes.py_object(copy))
                field.value = id(copy)
