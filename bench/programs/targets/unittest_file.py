import unittest


def divide(dividend, divisor):
    if divisor == 0:
        raise ValueError("divisor must not be zero")
    return dividend / divisor


class TestDivide(unittest.TestCase):
    def test_integers(self):
        self.assertEqual(divide(6, 3), 2)

    def test_fraction(self):
        self.assertAlmostEqual(divide(1, 3), 0.3333333)

    def test_zero_divisor(self):
        with self.assertRaises(ValueError):
            divide(1, 0)


if __name__ == "__main__":
    unittest.main()
