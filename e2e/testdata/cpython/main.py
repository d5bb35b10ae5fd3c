"""Runs regression tests in this interpreter and prints each one's outcome as JSON, on the last line."""

import json
import os
import sys
import xml.etree.ElementTree as ET

from test.libregrtest.main import main
from test.support import os_helper

REPORT_PATH = "/tmp/report.xml"


def unlink_if_present(path):
    """Raise ENOENT for a missing path. The tests unlink files in sys.path, where a read-only root returns EROFS."""
    os.lstat(path)
    os.unlink(path)


if __name__ == "__main__":
    os_helper._unlink = unlink_if_present
    # The seccomp filter rejects UDP-Lite sockets, and those tests would abort the rest of test_socket.
    sys.argv += ["--junit-xml", REPORT_PATH, "--timeout", "600", "--ignore", "*UDPLITE*"]
    try:
        main()
    except SystemExit:
        pass
    outcomes = {}
    for case in ET.parse(REPORT_PATH).iter("testcase"):
        failures = [child for child in case if child.tag in ("failure", "error", "skipped")]
        outcomes[case.attrib["name"]] = {
            "outcome": failures[0].tag if failures else "passed",
            "detail": (failures[0].text or "")[-600:] if failures else "",
        }
    print("\n" + json.dumps(outcomes))
