"""Runs a Python job in an interpreter that is started before the job arrives.

usage: start.py [--template FILTER SECCOMP_NUMBER UID] MODULE...
       start.py --run COMMAND...

It imports each MODULE, reads a command from descriptor 3, and runs it as the
interpreter would. With --template it first forks one child into each new
container. If it gets descriptors instead of a command, it forks one child for
each case. In both modes only the children read a command. With --run it
preloads nothing and runs COMMAND.
"""

import sys

STARTUP_MODULES = frozenset(sys.modules)

import _socket  # noqa: E402
import ctypes  # noqa: E402
import gc  # noqa: E402
import os  # noqa: E402
from _operator import methodcaller  # noqa: E402

import glovebox_exit  # noqa: E402
import glovebox_fork  # noqa: E402
import glovebox_imports  # noqa: E402
import glovebox_recursion  # noqa: E402
import glovebox_streams  # noqa: E402
from glovebox_fork import CONTROL_FD, MAX_MESSAGE_BYTES, WORK_DIRECTORY, libc  # noqa: E402

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Generator
    from functools import partial
    from importlib.machinery import SourceFileLoader
    from types import CodeType
else:  # The same classes. Importing functools would load five more modules in each container of the docker engine.
    from _frozen_importlib_external import SourceFileLoader
    from _functools import partial

IS_TEMPLATE = sys.argv[1:2] == ["--template"]
if IS_TEMPLATE:  # Any other interpreter compiles these scripts at each start, so it imports only those that it uses.
    import glovebox_cases  # noqa: F401
    import glovebox_code
    import glovebox_compile  # noqa: F401
    import glovebox_rehearsal
    import glovebox_template

PY_FILE_INPUT = 257
LAUNCHER_PATH = __file__
# Freeing these objects would trigger a copy-on-write of their pages in each child.
RETAINED_OBJECTS: list[object] = [sys.modules["__main__"], sys.argv, sys.orig_argv]

# The symbols are resolved once here instead of in each child.
fopen = libc.fopen
fopen.restype = ctypes.c_void_p
run_file = ctypes.pythonapi.PyRun_FileExFlags
run_file.argtypes = (
    ctypes.c_void_p, ctypes.c_char_p, ctypes.c_int, ctypes.py_object, ctypes.py_object, ctypes.c_int, ctypes.c_void_p)

hidden_modules = glovebox_imports.HiddenModules(STARTUP_MODULES)
script_runner = glovebox_exit.ScriptRunner(hidden_modules.released)


def select_script(name: str) -> str:
    """Sets sys.path[0] for the script name, and returns its absolute path."""
    path = name if name.startswith("/") else WORK_DIRECTORY + "/" + name
    sys.path[0] = WORK_DIRECTORY if "/" not in name else os.path.dirname(os.path.normpath(path))
    return path


def open_script(path: str, namespace: dict[str, object]) -> "Callable[[], object] | None":
    """Returns a C function that runs the file at path in namespace, or None if the file cannot be opened."""
    file = fopen(path.encode(), b"rbe")
    return partial(run_file, file, path.encode(), PY_FILE_INPUT, namespace, namespace, 1, None) if file else None


def run_fork_server(
    control: _socket.socket, descriptors: list[int], script_name: str, reseed_calls: "list[Callable[[], object]]",
) -> "CodeType | None":
    """Returns only in a case's process, with the code of script_name if it could be compiled once."""
    from glovebox_cases import serve_cases
    from glovebox_compile import compile_script
    hidden_modules.hide_modules()
    code = None
    if script_name and (compiled := compile_script(select_script(script_name))):
        code, leading_imports = compiled
        hidden_modules.restore_modules(leading_imports)
    serve_cases(control, descriptors, reseed_calls)
    return code


def read_command(control: _socket.socket, command: bytes) -> list[str]:
    command += b"".join(iter(partial(control.recv, MAX_MESSAGE_BYTES), b""))
    control.close()
    if not command:
        os._exit(0)
    return command.decode().split("\0")[:-1]


def wait_for_command(module_names: list[str]) -> "tuple[list[str], CodeType | None]":
    """Preloads module_names and waits. Returns the job's command, and its script's code if that has been compiled."""
    if not IS_TEMPLATE:  # Each container runs these imports, so standard modules and warm-ups are skipped.
        module_names = [name for name in module_names if not glovebox_imports.is_standard(name)]
    rehearsals = []
    if module_names:
        from glovebox_preload import preload_modules
        rehearsals = preload_modules(module_names, hidden_modules, IS_TEMPLATE)
    hidden_modules.hide_modules()
    reseed_calls = glovebox_fork.build_reseed_calls(hidden_modules.modules, hidden_modules.has_packages())
    control = _socket.socket(fileno=CONTROL_FD)
    if IS_TEMPLATE:
        glovebox_code.warm_up_and_compact([partial(glovebox_rehearsal.rehearse_job, hidden_modules, open_script)])
        glovebox_template.run_template(
            control, reseed_calls, bytes.fromhex(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4]),
            partial(glovebox_rehearsal.rehearse_modules, module_names, rehearsals) if rehearsals else None)
    else:
        gc.freeze()
        control.send(b"\0")
    code = None
    message, descriptors = glovebox_fork.receive_message(control)
    if descriptors:
        code = run_fork_server(control, descriptors, message[:-1].decode(), reseed_calls)
        message = b""
    if sys.modules.pop("resource", None):  # The parent's os.wait4 has imported it.
        hidden_modules.released.discard("resource")
    return read_command(control, message), code


def build_script_call(command: list[str], code: "CodeType | None") -> "Callable[[], object]":
    """Sets up __main__ for command, and returns a C function that runs its script."""
    sys.orig_argv = command
    sys.argv = command[1:]
    path = select_script(command[1])
    if hidden_modules.has_conflict():
        os.execvp(command[0], [command[0], LAUNCHER_PATH, "--run", *command])
    namespace = vars(sys.modules["__main__"])
    namespace.update(__annotations__={}, __builtins__=sys.modules["builtins"], __file__=path, __cached__=None,
                     __loader__=SourceFileLoader("__main__", path))
    if code:
        return partial(exec, code, namespace)
    run_script = None if command[1].startswith("-") or path.endswith(".pyc") else open_script(path, namespace)
    if not run_script:  # Options and bytecode require a new interpreter, which also reports an unreadable file.
        os.execvp(command[0], command)
    return run_script


def prepare_job() -> "Generator[None, None, None]":
    """Returns a generator whose close() runs the job."""
    try:
        glovebox_streams.StdoutBatcher(sys.stdout)
        glovebox_streams.install_flush_handler()
        glovebox_recursion.patch_setrecursionlimit(libc)
        if sys.argv[1:2] == ["--run"]:
            command, code = sys.argv[2:], None
            hidden_modules.hide_modules()
            gc.freeze()
        else:
            command, code = wait_for_command(sys.argv[5:] if IS_TEMPLATE else sys.argv[1:])
        glovebox_imports.replace_main_module()
        script_runner.set_script(build_script_call(command, code))
        return script_runner.generator
    except BaseException:
        sys.excepthook(*sys.exc_info())
        os._exit(1)


# The interpreter calls str() on the SystemExit value after this module has returned. That call
# starts the job through C functions only, so the job's stack has no frame from this file.
exit_codes = map(script_runner.get_exit_code, map(methodcaller("close"), iter(prepare_job, None)))
launch_job = map(glovebox_exit.finalize_and_exit, exit_codes).__next__
raise SystemExit(type("JobLauncher", (), {"__str__": staticmethod(launch_job)})())
