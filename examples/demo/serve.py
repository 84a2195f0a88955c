"""A program that is stuck in Python, called from C, called from Python, while its workers idle."""

from __future__ import annotations

import ctypes
import os
import queue
import sys
import threading

PR_SET_PTRACER = 0x59616D61
RowCallback = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_size_t)


class Index:
    def __init__(self, library: str) -> None:
        self.codec = ctypes.CDLL(library)
        self.pipe, self.never_written = os.pipe()

    def load(self, text: bytes) -> None:
        self.codec.codec_scan(text, RowCallback(self.on_row))

    def on_row(self, row: bytes, length: int) -> None:
        print(os.getpid(), flush=True)
        os.read(self.pipe, length)


def work(jobs: queue.SimpleQueue[str]) -> None:
    jobs.get()


def main() -> None:
    # Where Yama is on, this lets in what our parent starts, with no need for sudo.
    ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_ulong(os.getppid()), 0, 0, 0)
    jobs: queue.SimpleQueue[str] = queue.SimpleQueue()
    for number in range(8):
        threading.Thread(target=work, args=(jobs,), name=f"pool-{number}", daemon=True).start()
    Index(os.path.abspath(sys.argv[1])).load(b"first row\n")


main()
