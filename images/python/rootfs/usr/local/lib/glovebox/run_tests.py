"""Runs pytest in the working directory, and writes glovebox's test report.

usage: run_tests.py [PYTEST_ARGUMENT...]
"""

import ast
import importlib
import inspect
import os
import sys
import unittest
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from json import dumps  # A test may patch the module's attribute.
from pathlib import Path
from typing import Any, BinaryIO

pytest: Any = importlib.import_module("pytest")
# pytest imports pdb later, when a job's code.py or cmd.py would shadow the modules that pdb needs.
importlib.import_module("pdb")

REPORT_PATH = "/tmp/.test-report"  # Must equal protocol.TestReportPath.
MAX_MESSAGE_LENGTH = 4096
DEFAULT_ARGUMENTS = [
    "--quiet", "--tb=short", "--rootdir=.", "--continue-on-collection-errors", "--asyncio-mode=auto",
]
# By default, pytest passes a test that returns False.
RETURNED_FALSE_FILTER = "error:Expected None, but .* returned False:pytest.PytestReturnNotNoneWarning"

HookWrapper = Generator[None, Any, Any]


def is_test_function(node: ast.stmt) -> bool:
    """Returns whether node is a test. A function such as test_prime(n), which computes a value, is not."""
    if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) or not node.name.startswith("test"):
        return False
    has_assertion = any(isinstance(child, ast.Assert) for child in ast.walk(node))
    returns_value = any(isinstance(child, ast.Return) and child.value for child in ast.walk(node))
    return has_assertion or not returns_value or not node.args.args


def is_test_class(node: ast.stmt) -> bool:
    if not isinstance(node, ast.ClassDef):
        return False
    has_test_name = node.name.startswith("Test") or any("Test" in ast.unparse(base) for base in node.bases)
    has_test_method = any(getattr(child, "name", "").startswith("test") for child in node.body)
    return has_test_name and (has_test_method or bool(node.bases))


def defines_tests(path: Path) -> bool:
    """Inspects the file without importing it, because importing a script runs it."""
    source = path.read_bytes()
    try:
        return any(is_test_function(node) or is_test_class(node) for node in ast.parse(source).body)
    except (SyntaxError, ValueError):
        return b"def test" in source


def add_import_directories() -> None:
    """Makes the job's modules importable, including those named like a module that pytest has loaded."""
    directories = [path for path in (Path.cwd(), Path.cwd() / "src") if path.is_dir()]
    sys.path[:1] = map(str, directories)
    job_modules = {path.stem for directory in directories for path in directory.glob("*.py")}
    job_modules |= {path.parent.name for directory in directories for path in directory.glob("*/__init__.py")}
    for name in list(sys.modules):
        if name != "__main__" and name.partition(".")[0] in job_modules:
            del sys.modules[name]


def describe_report(report: Any) -> str:
    """Returns the reason for a failed or skipped report, with the exception on the first line."""
    if hasattr(report, "wasxfail") and report.skipped:
        return f"expected failure: {report.wasxfail}".removesuffix(": ")
    if isinstance(report.longrepr, tuple):
        return str(report.longrepr[2]).removeprefix("Skipped: ")
    if crash := getattr(report.longrepr, "reprcrash", None):
        return str(crash.message)
    text = str(report.longrepr)
    error_lines = [line[1:].strip() for line in text.splitlines() if line.startswith("E ")]
    return "\n".join([*error_lines[-1:], text])


@contextmanager
def run_subtest(test_case: unittest.TestCase, msg: object = None, **params: object) -> Iterator[None]:
    """Replaces TestCase.subTest. Under pytest it omits params, and one skipped subtest skips all later ones."""
    try:
        yield
    except unittest.SkipTest:
        pass
    except Exception as error:
        labels = [f"{name}={value!r}" for name, value in params.items()]
        error.add_note(f"in subtest ({', '.join(labels if msg is None else [str(msg), *labels])})")
        raise


class CollectionPlugin:
    """Finds tests in files of any name, and runs them where pytest would stop early or pass them unchecked."""

    @pytest.hookimpl(wrapper=True)  # type: ignore[misc]
    def pytest_collect_file(self, file_path: Path, parent: Any) -> HookWrapper:
        collectors = yield
        if not collectors and file_path.suffix == ".py" and file_path.name != "conftest.py":
            if not file_path.name.startswith(".") and defines_tests(file_path):
                return [pytest.Module.from_parent(parent, path=file_path)]
        return collectors

    @pytest.hookimpl(wrapper=True)  # type: ignore[misc]
    def pytest_make_collect_report(self, collector: Any) -> HookWrapper:
        with pytest.MonkeyPatch.context() as patch:
            # A file may call these without an "if __name__" guard. This run executes its tests instead.
            patch.setattr(unittest, "main", lambda *args, **kwargs: None)
            patch.setattr(pytest, "main", lambda *args, **kwargs: 0)
            try:
                return (yield)
            except (SystemExit, KeyboardInterrupt) as error:
                return pytest.CollectReport(collector.nodeid, "failed", f"{error!r} was raised at import", [])

    def pytest_configure(self, config: Any) -> None:
        config.addinivalue_line("filterwarnings", RETURNED_FALSE_FILTER)
        setattr(unittest.TestCase, "subTest", run_subtest)

    def pytest_runtest_setup(self, item: Any) -> None:
        test_case = getattr(item, "instance", None)
        if isinstance(test_case, unittest.TestCase) and inspect.iscoroutinefunction(item.obj):
            if not isinstance(test_case, unittest.IsolatedAsyncioTestCase):  # It would pass without running.
                pytest.fail("an async test requires unittest.IsolatedAsyncioTestCase", pytrace=False)


class ReportPlugin:
    """Writes one result for each test, which combines its setup, call and teardown."""

    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self.pid = os.getpid()
        self.reports: list[Any] = []

    def write_record(self, **record: object) -> None:
        if os.getpid() == self.pid:  # The child of a test that forks may also return to pytest.
            self.file.write(dumps(record, ensure_ascii=False).encode(errors="replace") + b"\n")
            self.file.flush()

    def write_result(self, name: str, status: str, message: str) -> None:
        self.write_record(name=name, status=status, message=message[:MAX_MESSAGE_LENGTH])

    @pytest.hookimpl(wrapper=True)  # type: ignore[misc]
    def pytest_load_initial_conftests(self) -> HookWrapper:
        add_import_directories()
        try:
            return (yield)
        except BaseException as error:
            self.write_result("conftest.py", "failed", repr(getattr(error, "cause", error)))
            raise

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self.write_result(report.nodeid or ".", "failed" if report.failed else "skipped", describe_report(report))

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.reports.clear()
        self.write_record(name=nodeid, status="started")

    def pytest_runtest_logreport(self, report: Any) -> None:
        self.reports.append(report)

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        failures = [
            ("" if report.when == "call" else f"{report.when}: ") + describe_report(report)
            for report in self.reports if report.failed
        ]
        if failures:
            self.write_result(nodeid, "failed", "\n".join(failures))
        elif any(report.when == "call" and report.passed for report in self.reports):
            self.write_result(nodeid, "ok", "")
        else:
            self.write_result(nodeid, "skipped", "\n".join(describe_report(r) for r in self.reports if r.skipped))

    @pytest.hookimpl(wrapper=True)  # type: ignore[misc]
    def pytest_runtestloop(self) -> HookWrapper:
        result = yield  # Raises if the run ends early, as with pytest.exit() or KeyboardInterrupt.
        self.write_record(finished=True)
        return result


if __name__ == "__main__":
    with open(REPORT_PATH, "ab") as report_file:
        plugins = [CollectionPlugin(), ReportPlugin(report_file)]
        sys.exit(pytest.main([*DEFAULT_ARGUMENTS, *sys.argv[1:]], plugins=plugins))
