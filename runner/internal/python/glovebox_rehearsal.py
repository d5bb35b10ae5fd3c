"""Runs in a template what every job runs, so that no job repeats the first call's symbol binding and cache misses."""

import ctypes
import os
import sys

import glovebox_exit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from glovebox_imports import HiddenModules

SCRIPT_PATH = "/tmp/rehearsal.py"
SCRIPT = b'''
"""A docstring."""
import select

class Counter:
    def __init__(self, words: list[str]) -> None:
        self.lengths = {word.lower().strip(): len(word) for word in words if word.isalpha()}

def check(candidate):
    values = sorted(set(map(int, "3 1 2".split())), key=lambda value: -value)
    values.append(round(max(values) ** 0.5 % 2.5))
    assert candidate(["a"]).lengths.get("a") == 1 and abs(sum(values) - 1e-6) > 0, f"{values!r}"
    return ", ".join(str(value) for value in values[::-1]).replace("1", "")

print(check(Counter)[:0], end="")
'''


def rehearse_job(
    hidden_modules: "HiddenModules", open_script: "Callable[[str, dict[str, object]], Callable[[], object] | None]",
) -> None:
    ctypes.pythonapi.PyOS_BeforeFork()
    ctypes.pythonapi.PyOS_AfterFork_Child()
    with open(SCRIPT_PATH, "wb") as file:
        file.write(SCRIPT)
    namespace: dict[str, object] = {}
    if run_script := open_script(SCRIPT_PATH, namespace):
        run_script()
    os.unlink(SCRIPT_PATH)
    hidden_modules.hide_modules()
    glovebox_exit.flush_streams(sys.stdout, sys.stderr)
    glovebox_exit.list_finalizable(list(namespace.values()))
    glovebox_exit.fflush(None)


def rehearse_modules(names: list[str], rehearsals: "list[Callable[[], object]]") -> None:
    """Imports names and repeats their warm-ups, as a job might."""
    for name in names:
        __import__(name)
    for rehearse in rehearsals:
        rehearse()
