"""Usage: provoke.py CALLERS_LIBRARY LIBRARY_OR_MODULE BUG...

Each bug is provoked from two callers, each time in a child that names it as pytest would name a test.
"""

import ctypes
import functools
import importlib
import os
import sys

callers, subject, *bugs = sys.argv[1:]
callers = ctypes.PyDLL(callers)


def first_test(bug):
    bug(callers.first_caller)


def second_test(bug):
    bug(callers.second_caller)


def load(name):
    if subject.endswith(".so"):
        function = getattr(ctypes.PyDLL(subject), name)
        return lambda caller: caller(function)
    module = importlib.import_module(subject)
    function = getattr(module, name)
    if hasattr(module, "compiled"):
        return module.compiled(function)
    return functools.partial(lambda _, address: function(address), address=8)


for name in bugs:
    bug = load(name)
    for test in first_test, second_test:
        if os.fork() == 0:
            os.environ["PYTEST_CURRENT_TEST"] = f"{name} (call)"
            test(bug)
            os._exit(0)
        os.wait()
