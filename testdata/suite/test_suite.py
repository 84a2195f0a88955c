"""A test suite that goes wrong in the ways that "pystackx run" is for."""

import ctypes
import os
import signal

import pytest

library = ctypes.PyDLL(os.environ["CRASHES"])


def test_passes():
    assert os.environ["SECRET"]


@pytest.mark.parametrize("depth", [0, 3])
def test_null(depth):
    library.null_read(depth)  # line: test_null


def test_assert():
    library.failed_assert(0)


def test_hangs():
    signal.pause()


def test_computes():
    assert sum(i * i for i in range(30_000_000)) > 0
