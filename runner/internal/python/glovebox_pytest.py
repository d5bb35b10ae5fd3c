"""A template's warm-up for pytest."""

import contextlib
import importlib
import io
import sys
import tempfile
from pathlib import Path
from typing import Any

pytest: Any = importlib.import_module("pytest")

SAMPLE_TESTS = """
import pytest

@pytest.fixture
def items():
    return [1, 2]

@pytest.mark.parametrize("count", [2, 3])
def test_length(items, count):
    with pytest.raises(ValueError):
        int("x")
    assert len(items) == pytest.approx(count)
"""


def glovebox_rehearse() -> None:
    with tempfile.TemporaryDirectory() as directory, contextlib.redirect_stdout(io.StringIO()):
        Path(directory, "test_sample.py").write_text(SAMPLE_TESTS)
        pytest.main(["--tb=short", "--capture=sys", "-p", "no:cacheprovider", "-p", "no:faulthandler", directory])
        sys.path.remove(directory)
    del sys.modules["test_sample"]


def glovebox_reset() -> None:
    for name in "last_exc", "last_type", "last_value", "last_traceback":  # pytest sets these when a test fails.
        vars(sys).pop(name, None)
