"""Two threads that take two locks in opposite orders. See docs/guide.md."""

import ctypes
import os
import threading

PR_SET_PTRACER = 0x59616D61

stock_lock = threading.Lock()
orders_lock = threading.Lock()
# The barrier turns a deadlock that would happen now and then into a certain one.
both_have_one_lock = threading.Barrier(2)


def restock() -> None:
    with stock_lock:
        both_have_one_lock.wait()
        with orders_lock:
            print("restocked")


def sell() -> None:
    with orders_lock:
        both_have_one_lock.wait()
        with stock_lock:
            print("sold")


# Where Yama is on, this lets the other commands of the same shell read this process, with no need for sudo.
ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_ulong(os.getppid()), 0, 0, 0)
threading.Thread(target=restock, name="supplier", daemon=True).start()
sell()
