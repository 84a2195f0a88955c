"""Tests that end their process with no signal, and healthy ones that look like them."""

import ctypes
import multiprocessing
import os
import subprocess
import sys
import time

import pytest


def test_library_exits():
    ctypes.CDLL(os.environ["CAUSES"]).leave(0)


def test_captured_words():
    ctypes.CDLL(os.environ["CAUSES"]).last_words(77)


def wait_for_ever():
    time.sleep(3600)


@pytest.mark.timeout(0.2, method="thread")
def test_too_slow():
    wait_for_ever()


def test_healthy_children():
    subprocess.run([sys.executable, "-c", "import os; os._exit(3)"])
    subprocess.run(["sh", "-c", "exit 1"])
    for method in "fork", "spawn", "forkserver":
        child = multiprocessing.get_context(method).Process(target=os._exit, args=(0,))
        child.start()
        child.join()


def test_healthy_interruption():
    pytest.exit("enough", returncode=0)
