import unittest
import urllib.request
from unittest.mock import MagicMock, patch


def fetch_status(url):
    with urllib.request.urlopen(url) as response:
        return response.status


class FetchStatusTest(unittest.TestCase):
    @patch("urllib.request.urlopen")
    def test_ok(self, urlopen):
        urlopen.return_value.__enter__.return_value = MagicMock(status=200)
        self.assertEqual(fetch_status("http://localhost/"), 200)
        urlopen.assert_called_once()

    @patch("urllib.request.urlopen", side_effect=TimeoutError)
    def test_timeout(self, _urlopen):
        self.assertRaises(TimeoutError, fetch_status, "http://localhost/")


unittest.main(verbosity=2)
