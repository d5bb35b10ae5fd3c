"""A template's warm-up for the standard modules that programs commonly use."""

import asyncio
import csv
import dataclasses
import datetime
import decimal
import enum
import fractions
import importlib
import io
import json
import logging
import pathlib
import statistics
import traceback
import unittest
from unittest import mock

OTHER_MODULES = """
    _strptime abc argparse array base64 calendar cmath concurrent.futures.process concurrent.futures.thread contextlib
    difflib doctest encodings.ascii encodings.latin_1 encodings.utf_8_sig glob graphlib gzip hmac html ipaddress
    locale multiprocessing.pool multiprocessing.popen_fork multiprocessing.synchronize numbers operator pickle
    platform pprint queue secrets shlex shutil sqlite3 subprocess tempfile textwrap threading timeit tomllib
    unicodedata unittest.async_case urllib.request uuid xml.etree.ElementTree zipfile zoneinfo
""".split()

for name in OTHER_MODULES:
    importlib.import_module(name)


def rehearse_unittest() -> None:
    class SampleTest(unittest.TestCase):
        def test_pass(self) -> None:
            self.assertEqual([1], [1])
            self.assertAlmostEqual(0.5, 0.5)
            with self.subTest(value=1), self.assertRaises(ValueError):
                int("x")
            mock.MagicMock(return_value=1)(2)

        def test_fail(self) -> None:
            self.assertEqual("actual", "expected")

    module = type(unittest)("sample")
    vars(module)["SampleTest"] = SampleTest
    unittest.main(module, argv=["sample"], exit=False, testRunner=unittest.TextTestRunner(io.StringIO()))


def rehearse_asyncio() -> None:
    # Each task has a name, because an unnamed one would advance the counter in the names of the job's tasks.
    async def run_tasks() -> None:
        queue: asyncio.Queue[int] = asyncio.Queue()
        consumer = asyncio.create_task(queue.get(), name="consumer")
        await asyncio.gather(consumer, asyncio.create_task(queue.put(1), name="producer"))
        async with asyncio.Lock(), asyncio.timeout(60):
            await asyncio.sleep(1e-6)

    loop = asyncio.SelectorEventLoop()
    loop.run_until_complete(loop.create_task(run_tasks(), name="main"))
    loop.close()


def rehearse_values() -> None:
    @dataclasses.dataclass(order=True, frozen=True)
    class Item:
        name: str
        tags: list[str] = dataclasses.field(default_factory=list)

    json.loads(json.dumps(dataclasses.asdict(Item("a")), indent=2))
    enum.Enum("Color", ["RED", "GREEN"])
    (datetime.datetime.strptime("2024-01-02", "%Y-%m-%d") + datetime.timedelta(days=1)).isoformat()
    with decimal.localcontext():  # An operation sets flags in its context.
        decimal.Decimal("1.25").quantize(decimal.Decimal("0.1"))
    statistics.mean([1, 2.5]), statistics.stdev([1, 2.5]), fractions.Fraction(1, 3) + 1
    list(csv.DictReader(io.StringIO("a,b\n1,2\n")))
    str(pathlib.Path("a") / "b.txt")
    logging.Formatter("%(asctime)s %(message)s").format(logging.makeLogRecord({}))
    traceback.format_exception(ValueError())


def glovebox_rehearse() -> None:
    rehearse_unittest()
    rehearse_asyncio()
    rehearse_values()
