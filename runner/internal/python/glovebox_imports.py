"""Keeps each preloaded module out of sys.modules, and defers its side effects, until the job imports it.

An import then finds the job's own module first, wherever and whenever the job puts it on sys.path. A module
that would have been different with the job's modules, files or environment is stale, and is imported anew.
"""

import sys
from os import listdir  # A job may patch the module's attribute.

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from importlib.machinery import ModuleSpec, PathFinder
    from types import ModuleType
    from typing import Any
else:  # The same classes, without the import of importlib.
    from _frozen_importlib import ModuleSpec
    from _frozen_importlib_external import PathFinder


def get_package(module_name: str) -> str:
    return module_name.partition(".")[0]


def is_standard(module_name: str) -> bool:
    """Returns whether module_name is part of the standard library or of glovebox."""
    return get_package(module_name) in sys.stdlib_module_names or module_name.startswith("glovebox_")


def replace_main_module() -> None:
    """Installs an empty __main__, also under the alias that multiprocessing gives it."""
    sys.modules["__main__"] = type(sys)("__main__")
    if "__mp_main__" in sys.modules:
        sys.modules["__mp_main__"] = sys.modules["__main__"]


class HiddenModules:
    """A meta path finder and loader. glovebox_preload fills in what it records of each module's import."""

    def __init__(self, visible_names: "frozenset[str]") -> None:
        self.visible_names = visible_names
        self.image_path = frozenset(sys.path)
        self.modules: "dict[str, ModuleType]" = {}
        # Each module's direct imports, including failed ones. The launcher's modules start with their C counterparts.
        self.imports: "dict[str, dict[str, None]]" = {
            name: {"_" + name: None} for name in sys.modules if "_" + name in sys.modules}
        self.closures: "dict[str, dict[str, None]]" = {}  # Precomputed results of find_closure.
        self.side_effects: "list[tuple[str, Callable[[], object]]]" = []  # By module name, in their original order.
        self.staleness_checks: "list[tuple[str, Callable[[], bool]]]" = []
        self.extensions: "set[str]" = set()  # These can be loaded only once.
        self.pinned: "set[str]" = set()  # Extensions are bound to these, so they are restored even if stale.
        self.has_conflict: "Callable[[], bool]" = bool  # Returns whether the job may make a pinned module stale.
        self.released: "set[str]" = set()  # The names that have been restored or found stale.

    def hide_modules(self) -> None:
        for name in list(sys.modules):
            if name not in self.visible_names:
                self.modules[name] = sys.modules.pop(name)
        self.released.clear()
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)

    def has_packages(self) -> bool:
        return not all(map(is_standard, self.modules))

    def restore_modules(self, names: "list[str]") -> None:
        """Imports names, up to the first one whose import could run any code."""
        for name in names:
            if name not in sys.modules:
                if name not in self.modules or self.find_stale(self.find_closure(name)):
                    return
                __import__(name)

    def find_closure(self, name: str) -> "dict[str, None]":
        """Returns the names that a first import of name would import, each after its own imports."""
        if name in self.closures:
            return self.closures[name]
        closure: "dict[str, None]" = {}
        visited = {"", *self.visible_names}
        pending = [(name, False)]
        while pending:
            name, is_expanded = pending.pop()
            if is_expanded:
                closure[name] = None
            elif name not in visited:
                visited.add(name)
                pending.append((name, True))
                if name not in self.released or sys.modules.get(name) is not self.modules.get(name):
                    pending += [(imported, False) for imported in reversed(self.imports.get(name, {}))
                                if imported not in visited]
                    pending.append((name.rpartition(".")[0], False))
        return closure

    def find_stale(self, closure: "dict[str, None]") -> "set[str]":
        """Returns the names in closure for which an import would not produce the preloaded module."""
        loaded = sys.modules
        stale = {name for name in loaded.keys() & closure.keys() if loaded[name] is not self.modules.get(name)}
        stale.update(name for name in self.find_job_modules(closure) if name not in loaded)
        stale.update(name for name, is_stale in self.staleness_checks
                     if name in closure and name not in loaded and is_stale())
        return stale | self.released.intersection(closure).difference(loaded)

    def find_job_modules(self, names: "Iterable[str]") -> "set[str]":
        """Returns the names that the job has its own top-level module for, on sys.path before the image's."""
        found = set()
        for directory in sys.path:
            if directory in self.image_path:
                break
            try:
                candidates = [name for name in map(get_package, listdir(directory or ".")) if name in names]
            except NotADirectoryError:  # A ZIP archive.
                candidates = [name for name in names if "." not in name]
            except (OSError, TypeError):
                continue
            for name in candidates:
                spec = PathFinder.find_spec(name, [directory])
                if spec and spec.origin:  # A directory without __init__.py shadows nothing.
                    found.add(name)
        return found

    def find_spec(self, name: str, path: "Any" = None, _target: object = None) -> "ModuleSpec | None":
        # Other callers, such as importlib.util.find_spec, get the real spec from the next finders.
        if name not in self.modules or sys._getframe(2).f_code.co_name != "_find_and_load_unlocked":
            return None
        closure = self.find_closure(name)
        if stale := self.find_stale(closure):
            if name not in self.pinned and name not in self.extensions or self.find_job_modules([get_package(name)]):
                self.released.add(name)
                return None
            closure = {other: None for other in closure if other not in stale} if name in self.pinned else {}
        loader: "Any" = self
        return ModuleSpec(name, loader, loader_state=closure)

    def create_module(self, _spec: ModuleSpec) -> None:
        return None

    def exec_module(self, placeholder: "Any") -> None:
        """Replaces placeholder in sys.modules, from which the import takes its result."""
        spec, modules = placeholder.__spec__, self.modules
        names = [name for name in spec.loader_state if name in modules and name not in sys.modules] + [spec.name]
        first_restored = set(names) - self.released
        self.released |= first_restored
        sys.modules.update(zip(names, map(modules.__getitem__, names)))
        for name, apply_side_effect in self.side_effects:
            if name in first_restored:
                apply_side_effect()
