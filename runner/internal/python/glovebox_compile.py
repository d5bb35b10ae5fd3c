"""Compiles a job's script once for all its cases."""

import _warnings
import marshal
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    import ast
    import signal
    from types import CodeType
    from typing import Any
else:  # The same modules, without the imports of ast and enum.
    import _ast as ast
    import _signal as signal

MAX_SOURCE_BYTES = 64 * 1024
MAX_CPU_SECONDS = 0.5


def compile_script(path: str) -> "tuple[CodeType, list[str]] | None":
    """Returns the code of path, and the modules that its leading statements import.

    It returns None if each case must compile path itself: to report an error or a warning, or to be charged
    for a long compilation. A child does the work, so that the caller never parses the job's source.
    """
    read_fd, write_fd = os.pipe()
    if (pid := os.fork()) == 0:
        try:
            write_compiled_script(path, write_fd)
        finally:
            os._exit(0)
    os.close(write_fd)
    with open(read_fd, "rb") as pipe:
        reply = pipe.read()
    return marshal.loads(reply) if os.waitpid(pid, 0)[1] == 0 and reply else None


def write_compiled_script(path: str, reply_fd: int) -> None:
    signal.setitimer(signal.ITIMER_PROF, MAX_CPU_SECONDS)  # SIGPROF terminates the process.
    _warnings.filters.insert(0, ("error", None, Warning, None, 0))
    with open(path, "rb") as file:
        source = file.read(MAX_SOURCE_BYTES)
    if len(source) == MAX_SOURCE_BYTES:
        return
    source.decode()  # Unlike compile(), the interpreter rejects a comment that is not UTF-8.
    tree: "Any" = compile(source, path, "exec", ast.PyCF_ONLY_AST)
    with open(reply_fd, "wb") as pipe:
        marshal.dump((compile(tree, path, "exec"), list_leading_imports(tree.body)), pipe)


def list_leading_imports(statements: list[object]) -> list[str]:
    modules: list[str] = []
    for statement in statements:
        if isinstance(statement, ast.Import):
            modules += [alias.name for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom) and statement.module and not statement.level:
            modules.append(statement.module)
        elif not (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)):  # A docstring.
            break
    return modules
