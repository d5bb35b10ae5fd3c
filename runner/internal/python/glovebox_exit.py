"""Runs a job's script, and exits as the interpreter does, but without a teardown of the preloaded objects."""

import _thread
import atexit
import ctypes
import gc
import io
import os
import sys
from opcode import opmap

from glovebox_fork import libc

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Generator
    from typing import Any

SIGINT = 2
FILE_TYPES = (io.TextIOWrapper, io.BufferedReader, io.BufferedWriter, io.BufferedRandom, io.FileIO)
MEMORY_FILE_TYPES = frozenset({io.StringIO, io.BytesIO})
TEARDOWN_MODULE = type(sys)("glovebox_teardown")

# The symbols are resolved once here instead of in each child.
fflush = libc.fflush
finalize_and_exit = ctypes.pythonapi.Py_Exit
call_finalizer = ctypes.PYFUNCTYPE(None, ctypes.py_object)(("PyObject_CallFinalizer", ctypes.pythonapi))
exit_immediately = os._exit


class ScriptRunner:
    """Runs a script with no Python frame beneath it, and then exits unless the interpreter must be finalized.

    Its generator is suspended in `yield from self`. generator.close() calls self.close(), the script, before it
    resumes the generator with the script's exception. So that frame catches the exception but is in no stack trace.
    """

    close: "Callable[[], object]"  # It must be a C function.

    def __init__(self, preloaded: "set[str]") -> None:
        self.preloaded = preloaded  # The names of the preloaded modules that the script has imported.
        self.freeze_marker: object = None
        self.generator = self.catch_exception()
        next(self.generator)

    def __iter__(self) -> "ScriptRunner":
        return self

    def __next__(self) -> None:
        return None

    def set_script(self, run_script: "Callable[[], object]") -> None:
        self.close = run_script
        self.freeze_marker = []
        self.namespace = vars(sys.modules["__main__"])

    def catch_exception(self) -> "Generator[None, None, None]":
        try:
            yield from self
        except BaseException as caught:
            traceback = caught.__traceback__ and caught.__traceback__.tb_next
            error = None if type(caught) is GeneratorExit and not traceback else caught.with_traceback(traceback)
        exit_code = 0
        if error is not None:
            flush_streams(sys.stderr, sys.stdout)
            exit_code = report_exception(error)
        if not isinstance(error, SystemExit):
            self.namespace.pop("__file__", None)
            self.namespace.pop("__cached__", None)
        del error, traceback, self.namespace, self.close
        self.exit_code = exit_code & 0xFF
        exit_or_limit_teardown(exit_code, self.preloaded, self.freeze_marker)

    def get_exit_code(self, _close_result: None) -> int:
        return self.exit_code


def propagate_stop_iteration(function: "Any") -> None:
    """Makes the generator function see a StopIteration that its `yield from` would take for a result."""
    instructions = bytearray(function.__code__.co_code)
    for offset in range(0, len(instructions), 2):
        if instructions[offset] == opmap.get("CLEANUP_THROW"):
            instructions[offset:offset + 2] = opmap["RERAISE"], 0
    function.__code__ = function.__code__.replace(co_code=bytes(instructions))


propagate_stop_iteration(ScriptRunner.catch_exception)


def report_exception(error: BaseException) -> int:
    """Prints an uncaught exception as PyErr_Print does. Returns the exit code, or the negated terminating signal."""
    if isinstance(error, SystemExit):
        if error.code is None or isinstance(error.code, int):
            return (error.code or 0) & 0xFF
        print(error.code, file=sys.stderr or sys.__stderr__)
        return 1
    vars(sys).update(last_exc=error, last_type=type(error), last_value=error, last_traceback=error.__traceback__)
    try:
        sys.excepthook(type(error), error, error.__traceback__)
    except SystemExit as hook_error:
        return report_exception(hook_error)
    except BaseException as hook_error:
        hook_error.__traceback__ = hook_error.__traceback__ and hook_error.__traceback__.tb_next
        for title, cause in ("Error in sys.excepthook:", hook_error), ("\nOriginal exception was:", error):
            print(title, file=sys.stderr)
            sys.__excepthook__(type(cause), cause, cause.__traceback__)
    return -SIGINT if type(error) is KeyboardInterrupt else 1


def flush_streams(*streams: "Any") -> bool:
    """Returns whether every open stream was flushed."""
    is_flushed = True
    for stream in streams:
        try:
            if stream is not None and not getattr(stream, "closed", False):
                stream.flush()
        except BaseException:
            is_flushed = False
    return is_flushed


def exit_or_limit_teardown(exit_code: int, preloaded: "set[str]", freeze_marker: object) -> None:
    """Joins threads, runs atexit handlers and flushes streams. Returns only if a finalizer requires a teardown."""
    try:
        if "threading" in sys.modules:
            sys.modules["threading"]._shutdown()
        atexit._run_exitfuncs()
        if flush_streams(sys.stdout, sys.stderr):
            objects = gc.get_objects()  # Only the job's objects, because all others are frozen.
            if id(freeze_marker) not in map(id, objects):  # The job has called gc.freeze().
                gc.unfreeze()
            elif not list_finalizable(objects):
                exit_process(exit_code)
            del objects
            limit_teardown(exit_code, preloaded)
    except BaseException:
        pass  # finalize_and_exit hits the same exception, and reports it as the interpreter normally does.


def list_finalizable(objects: "list[Any]") -> "list[Any]":
    """Returns the objects whose finalizer could have an observable effect."""
    types = {object_type for object_type in set(map(type, objects)) if hasattr(object_type, "__del__")}
    types -= MEMORY_FILE_TYPES
    return [obj for obj in objects if type(obj) in types and not is_inert_file(obj)] if types else []


def is_inert_file(obj: "Any") -> bool:
    try:
        return type(obj) in FILE_TYPES and (obj.closed or obj.mode == "rb" and obj.seekable())
    except (AttributeError, ValueError):  # The file is detached, or wraps one without a mode.
        return False


def limit_teardown(exit_code: int, preloaded: "set[str]") -> None:
    """Makes the interpreter's teardown end once it has released the job's modules and collected their objects."""
    if gc.isenabled():  # This is the teardown's first collection, in which finalizers can still import.
        gc.collect()
        gc.disable()
    for name in preloaded - {"warnings"}:
        sys.modules.pop(name, None)
    # The teardown next clears the modules that are still referenced, starting with the last one.
    sys.modules[TEARDOWN_MODULE.__name__] = TEARDOWN_MODULE
    vars(TEARDOWN_MODULE)["terminator"] = Terminator(exit_code, find_thread_objects())


def find_thread_objects() -> "dict[int, object]":
    """Returns by ID the job's objects that daemon threads refer to. The interpreter never finalizes these."""
    frames = sys._current_frames()
    del frames[_thread.get_ident()]
    pending: "list[object]" = []
    for frame in frames.values():
        caller: "Any" = frame
        while caller:
            pending += (caller.f_globals, *caller.f_locals.values())
            caller = caller.f_back
    job_ids = set(map(id, gc.get_objects())) if pending else set()
    reachable: "dict[int, object]" = {}
    while pending:
        if id(obj := pending.pop()) in job_ids and id(obj) not in reachable:
            reachable[id(obj)] = obj
            pending += gc.get_referents(obj)
    return reachable


class Terminator:
    """Finalizes the job's objects that preloaded objects keep alive, and exits."""

    def __init__(self, exit_code: int, thread_objects: "dict[int, object]") -> None:
        self.exit_code = exit_code
        self.thread_objects = thread_objects

    def __del__(self) -> None:
        sys.unraisablehook = id  # The interpreter would finalize most of these objects after it has closed stderr.
        # A collection leaves each object after one that refers to it, so a buffer is flushed before its file is closed.
        for obj in list_finalizable(gc.get_objects()):
            if obj is not self and id(obj) not in self.thread_objects:
                call_finalizer(obj)
        exit_process(self.exit_code)


def exit_process(exit_code: int) -> None:
    flush_streams(sys.__stdout__, sys.__stderr__)
    fflush(None)
    if exit_code < 0:
        libc.signal(-exit_code, None)
        os.kill(os.getpid(), -exit_code)
    exit_immediately(128 - exit_code if exit_code < 0 else exit_code)
