"""A test suite that crashes in C. Run it from the repository's root, as docs/guide.md does."""

import ctypes
import unittest

ledger = ctypes.CDLL("bin/libledger.so")


class LedgerTest(unittest.TestCase):
    def test_known_account(self) -> None:
        ledger.set_balance(1, 42)

    def test_unknown_account(self) -> None:
        ledger.set_balance(7, 42)
