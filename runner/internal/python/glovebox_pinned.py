"""Finds the preloaded modules that a process cannot import twice, and the jobs that need them imported anew."""

import os
import re
import sys
from functools import partial
from importlib.machinery import ExtensionFileLoader

from glovebox_fork import WORK_DIRECTORY
from glovebox_imports import HiddenModules, get_package, is_standard

MAX_SCANNED_FILES = 64
MAX_SCANNED_BYTES = 256 * 1024
# The extensions of these packages use their package's Python modules only to issue warnings.
REIMPORTABLE_PACKAGES = {"matplotlib"}
# Native libraries read these variables when they are loaded, which cannot be recorded.
NATIVE_VARIABLE_PATTERN = r"(?:G?OMP|OPENBLAS|GOTO|MKL|BLIS|NPY|NUMPY|GFORTRAN)_\w+"


def pin_modules(hidden: HiddenModules, variables: set[tuple[str, str]]) -> None:
    """Sets hidden.extensions, pinned and has_conflict. variables has each module name and a variable that it read."""
    hidden.extensions = {name for name, module in sys.modules.items() if not is_standard(name)
                         and isinstance(getattr(module, "__dict__", {}).get("__loader__"), ExtensionFileLoader)}
    dependencies: set[str] = set()
    for name in hidden.extensions:
        package = get_package(name)
        own_imports = {other for other in hidden.imports.get(name, ()) if get_package(other) == package}
        is_bound = any(not name.startswith(other + ".") for other in own_imports - hidden.extensions)
        if is_bound and package not in REIMPORTABLE_PACKAGES:
            closure = hidden.find_closure(name)
            hidden.pinned.update(other for other in closure if get_package(other) == package)
            dependencies.update(closure)
    if dependencies:
        keys = {re.escape(key) for name, key in variables if name in dependencies}
        names = "|".join({NATIVE_VARIABLE_PATTERN, *keys})
        # The second group is the value in `"NAME"] = "value"` and in `"NAME", "value"`.
        pattern = re.compile(rf"""\b({names})\b(?:["']\]?\s*[=,:]\s*["'](\w*)["'])?""")
        hidden.has_conflict = partial(has_conflict, hidden, dependencies, pattern)


def has_conflict(hidden: HiddenModules, dependencies: set[str], variable_pattern: re.Pattern[str]) -> bool:
    """Returns whether the job shadows one of dependencies, or may change a variable that variable_pattern matches."""
    if hidden.find_job_modules(dependencies):
        return True
    if any(name in dependencies and is_stale() for name, is_stale in hidden.staleness_checks):
        return True
    for directory in {WORK_DIRECTORY, sys.path[0]}:
        for source in read_sources(directory):
            if "environ" in source or "putenv" in source:
                if any(not value or os.environ.get(key) != value for key, value in variable_pattern.findall(source)):
                    return True
    return False


def read_sources(directory: str) -> list[str]:
    """Returns the start of the Python files in directory. It stops at one that it cannot read."""
    sources = []
    try:
        for name in [name for name in os.listdir(directory) if name.endswith(".py")][:MAX_SCANNED_FILES]:
            if os.path.isfile(path := f"{directory}/{name}"):
                with open(path, "rb", buffering=0) as file:
                    sources.append(file.read(MAX_SCANNED_BYTES).decode("latin-1"))
    except OSError:
        pass
    return sources
