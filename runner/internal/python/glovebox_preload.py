"""Preloads modules, and records what each import loads, reads and changes, so that HiddenModules can replay it."""

import _warnings
import atexit
import builtins
import codecs
import os
import sys

from glovebox_fork import WORK_DIRECTORY
from glovebox_imports import HiddenModules, is_standard

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from functools import partial
    from importlib.machinery import ModuleSpec
    from typing import Any
else:  # The same classes, without the imports of functools and importlib.
    from _frozen_importlib import ModuleSpec
    from _functools import partial

WRITABLE_PREFIXES = (WORK_DIRECTORY + "/", "/tmp/", "/dev/shm/")


def preload_modules(names: list[str], hidden: HiddenModules, is_template: bool) -> "list[Callable[[], object]]":
    """Imports names, and returns their glovebox_rehearse functions. A template calls those, then glovebox_reset."""
    launcher_names = set(sys.modules)
    recorder = ImportRecorder(hidden)
    recorder.install_wrappers()
    for name in names:
        __import__(name)
    rehearsals = find_hooks(names, "glovebox_rehearse")
    if is_template:
        from glovebox_code import warm_up_and_compact
        warm_up_and_compact(rehearsals)
        for reset in find_hooks(names, "glovebox_reset"):
            hidden.side_effects += (reset() or {}).items()
        for keys in find_hooks(names, "GLOVEBOX_APPLIED_VARIABLES"):  # Those side effects read these again.
            recorder.variables -= {(name, key) for name, key in recorder.variables if key in keys}
    recorder.remove_wrappers()
    recorder.defer_list_changes()
    recorder.defer_environment_changes()
    defer_standard_state(hidden)
    defer_submodule_attributes(hidden, sys.modules.keys() - launcher_names)
    if not all(map(is_standard, sys.modules.keys() - launcher_names)):
        from glovebox_pinned import pin_modules
        pin_modules(hidden, recorder.variables)
    if is_template:
        entry_names = {name for name in sys.modules if "." not in name and name[0] != "_"}
        entry_names.update(names, *(hidden.imports.get(name, ()) for name in names))
        hidden.closures = {name: hidden.find_closure(name) for name in entry_names}
    return rehearsals


def find_hooks(module_names: list[str], hook_name: str) -> "list[Any]":
    return [hook for name in module_names if (hook := vars(sys.modules[name]).get(hook_name))]


class ImportRecorder:
    """Attributes each event to the module whose import is running, which is the last one in self.importers."""

    def __init__(self, hidden: HiddenModules) -> None:
        self.hidden = hidden
        self.importers = [""]  # The empty name stands for the warm-up, whose side effects no job sees.
        self.known_names = set(sys.modules)
        self.variables: set[tuple[str, str]] = set()  # Each module name and an environment variable that it read.
        self.wrappers: "list[tuple[object, str, Any, Any]]" = []
        self.initial_environment = dict(os.environ)
        self.variable_writers: dict[str, str] = {}
        self.initial_lists = [list(items) for items in get_global_lists()]
        self.list_items: "dict[int, tuple[str, int, object]]" = {}  # By item ID: module name, list index and item.

    def install_wrappers(self) -> None:
        self.wrap(builtins, "__import__", self.record_import_statement)
        self.wrap(sys.modules["_frozen_importlib"], "_find_and_load", self.record_load)
        self.wrap(type(os.environ), "__getitem__", self.record_variable_read)
        self.wrap(type(os.environ), "__setitem__", self.record_variable_write)
        self.wrap(os, "stat", self.record_stat)
        self.wrap(os, "mkdir", self.record_mkdir)
        self.wrap(os, "register_at_fork", self.record_fork_handler)
        self.wrap(atexit, "register", self.record_exit_handler)
        self.wrap(codecs, "register", self.record_codec)
        # An extension's import of a loaded module calls no Python function, but it reads this attribute of the spec.
        setattr(ModuleSpec, "_initializing", property(self.record_spec_read, self.write_spec))

    def wrap(self, owner: object, name: str, record: "Callable[..., object]") -> None:
        """Replaces the function owner.name with one that calls record with the original and the arguments."""
        original = getattr(owner, name)

        def wrapper(*args: object, **kwargs: object) -> object:
            return record(original, *args, **kwargs) if self.wrappers else original(*args, **kwargs)

        for functions in os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks:
            if original in functions:
                functions.add(wrapper)
        setattr(owner, name, wrapper)
        self.wrappers.append((owner, name, original, wrapper))

    def remove_wrappers(self) -> None:
        for owner, name, original, wrapper in self.wrappers:
            setattr(owner, name, original)
            for functions in os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks:
                functions.discard(wrapper)
        delattr(ModuleSpec, "_initializing")
        self.wrappers.clear()  # A wrapper that a module has kept now only calls the original.

    def add_import(self, name: str) -> None:
        self.hidden.imports.setdefault(self.importers[-1], {})[name] = None

    def add_side_effect(self, call: "Callable[[], object]") -> None:
        self.hidden.side_effects.append((self.importers[-1], call))

    def record_import_statement(
        self, original: "Any", name: str, globals: "Any" = None, locals: "Any" = None, fromlist: "Any" = (),
        level: int = 0,
    ) -> object:
        module = original(name, globals, locals, fromlist, level)
        if self.importers[-1]:
            name = getattr(module, "__name__", name) if level else name
            self.add_import(name)
            for attribute in fromlist or ():
                if f"{name}.{attribute}" in sys.modules:
                    self.add_import(f"{name}.{attribute}")
        return module

    def record_spec_read(self, spec: ModuleSpec) -> object:
        self.add_import(spec.name)
        return vars(spec).get("_initializing", False)

    def write_spec(self, spec: ModuleSpec, is_initializing: bool) -> None:
        vars(spec)["_initializing"] = is_initializing

    def record_load(self, original: "Any", name: str, import_function: object) -> object:
        self.add_import(name)
        if name in sys.modules:
            return original(name, import_function)
        self.record_list_items()
        self.known_names.add(name)
        self.importers.append(name)
        try:
            return original(name, import_function)
        finally:
            self.record_list_items()
            for alias in sys.modules.keys() - self.known_names:  # The module has put these in sys.modules itself.
                self.known_names.add(alias)
                self.add_import(alias)
            self.importers.pop()

    def record_variable_read(self, original: "Any", environment: object, key: str) -> object:
        if self.importers[-1] and isinstance(key, str):  # os.environb has the same class.
            self.variables.add((self.importers[-1], key))
        return original(environment, key)

    def record_variable_write(self, original: "Any", environment: object, key: str, value: str) -> None:
        self.variable_writers[key] = self.importers[-1]
        original(environment, key, value)

    def record_stat(self, original: "Any", path: "Any", **options: object) -> object:
        try:
            return original(path, **options)
        except FileNotFoundError:
            if self.importers[-1] and is_writable_path(path):
                self.hidden.staleness_checks.append((self.importers[-1], partial(os.access, path, os.F_OK)))
            raise

    def record_mkdir(self, original: "Any", path: "Any", *args: object, **options: object) -> None:
        original(path, *args, **options)
        if self.importers[-1]:
            self.add_side_effect(partial(create_directory, path))
            self.hidden.staleness_checks.append((self.importers[-1], partial(has_files, path)))

    def record_fork_handler(self, original: "Any", **handlers: "Any") -> None:
        if self.importers[-1] == "random":  # Most jobs do not use it, so it is reseeded only when it is imported.
            self.add_side_effect(handlers["after_in_child"])
            self.add_side_effect(partial(original, **handlers))
        else:
            original(**handlers)

    def record_exit_handler(self, original: "Any", handler: object, /, *args: object, **kwargs: object) -> object:
        self.add_side_effect(partial(original, handler, *args, **kwargs))
        return handler

    def record_codec(self, original: "Any", search_function: "Any") -> None:
        original(search_function)
        self.add_side_effect(partial(original, search_function))

    def record_list_items(self) -> None:
        for list_index, items in enumerate(get_global_lists()):
            for item in reversed(items):
                if id(item) not in self.list_items and item not in self.initial_lists[list_index]:
                    self.list_items[id(item)] = (self.importers[-1], list_index, item)

    def defer_list_changes(self) -> None:
        """Resets the global lists, and adds a side effect for each item that an import has left in one."""
        lists = get_global_lists()
        for name, list_index, item in self.list_items.values():
            items, initial_items = lists[list_index], self.initial_lists[list_index]
            if item in items:
                is_appended = any(other in initial_items for other in items[:items.index(item)])
                self.hidden.side_effects.append((name, partial(insert_item, list_index, item, is_appended)))
        for items, initial_items in zip(lists, self.initial_lists):
            items[:] = initial_items
        invalidate_warning_registries()
        _warnings.warn("", ImportWarning)  # It is ignored, but makes the C code drop a temporary list of filters.
        for _, call in self.hidden.side_effects:
            if isinstance(call, partial) and call.func is codecs.register:
                codecs.unregister(*call.args)

    def defer_environment_changes(self) -> None:
        for name, key in self.variables:  # A value that another import has set does not make a module stale.
            values = (self.initial_environment.get(key), os.environ.get(key))
            self.hidden.staleness_checks.append((name, partial(has_other_value, key, values)))
        for key, name in self.variable_writers.items():
            if key in os.environ and key not in self.initial_environment:
                self.hidden.side_effects.append((name, partial(os.environ.setdefault, key, os.environ.pop(key))))
        os.environ.update(self.initial_environment)


def get_global_lists() -> "list[list[Any]]":
    filters = getattr(sys.modules.get("warnings"), "filters", _warnings.filters)
    return [filters, sys.meta_path, sys.path_hooks, sys.path]


def insert_item(list_index: int, item: object, is_appended: bool) -> None:
    items = get_global_lists()[list_index]
    if item in items:
        items.remove(item)
    items.insert(len(items) if is_appended else 0, item)
    invalidate_warning_registries()


def invalidate_warning_registries() -> None:
    (getattr(_warnings, "_filters_mutated", None) or getattr(_warnings, "_filters_mutated_lock_held"))()


def has_other_value(key: str, values: "tuple[str | None, ...]") -> bool:
    return os.environ.get(key) not in values


def is_writable_path(path: "Any") -> bool:
    name = os.fsdecode(path)
    return name.startswith(WRITABLE_PREFIXES) or not name.startswith("/")


def create_directory(path: str) -> None:
    try:
        os.mkdir(path)
    except OSError:  # It exists, or the job's disk is full, which the module then finds out itself.
        pass


def has_files(directory: str) -> bool:
    return os.access(directory, os.F_OK) and any(file_names for _, _, file_names in os.walk(directory))


def defer_standard_state(hidden: HiddenModules) -> None:
    """Resets what standard modules remember of the process that imported or first used them."""
    modules: "dict[str, Any]" = sys.modules
    if modules.pop("__mp_main__", None):
        for imports in hidden.imports.values():
            imports.pop("__mp_main__", None)
        hidden.side_effects.append(("multiprocessing", lambda: modules.update(__mp_main__=modules["__main__"])))
    if logging := modules.get("logging"):
        get_time = logging.time.time_ns if isinstance(logging._startTime, int) else logging.time.time
        hidden.side_effects.append(("logging", lambda: setattr(logging, "_startTime", get_time())))
    if tempfile := modules.get("tempfile"):
        tempfile.tempdir = None
    if weakref := modules.get("weakref"):
        weakref.finalize._registered_with_atexit = False
        for finalizer in weakref.finalize._registry:
            finalizer.atexit = False
    for path in list(sys.path_importer_cache):
        if is_writable_path(path + "/"):
            del sys.path_importer_cache[path]


def defer_submodule_attributes(hidden: HiddenModules, recorded_names: set[str]) -> None:
    """Removes from each package the submodules that its own import does not load."""
    closures: "dict[str, dict[str, None]]" = {}
    for name, module in list(sys.modules.items()):
        parent_name, _, attribute = name.rpartition(".")
        namespace = getattr(sys.modules.get(parent_name), "__dict__", {})
        if name in recorded_names and namespace.get(attribute) is module:
            if parent_name not in closures:
                closures[parent_name] = hidden.find_closure(parent_name)
            if name not in closures[parent_name]:
                del namespace[attribute]
                hidden.side_effects.append((name, partial(namespace.setdefault, attribute, module)))
