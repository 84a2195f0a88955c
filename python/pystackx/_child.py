"""Runs the pystackx program on the calling thread.

It is a child, not a library: Go loaded into the interpreter takes over five
signals, and hangs after fork. The posix module is used directly, because gevent
and the like replace the functions of os with versions that switch stacks.
"""

from __future__ import annotations

import contextlib
import json
import os
import posix
import shutil
import sys
import threading
from collections.abc import Iterator
from typing import Any

from . import _libc


class InspectionError(RuntimeError):
    """The calling thread's stack cannot be read. The message says why."""

    __module__ = "pystackx"


class _Grants:
    """Yama lets a process name one reader at a time, so calls take turns."""

    def __init__(self) -> None:
        self.reset()
        os.register_at_fork(after_in_child=self.reset)

    def reset(self) -> None:
        self._turn: Any = threading.RLock() if os.path.exists("/proc/sys/kernel/yama") else contextlib.nullcontext()
        self._readers = [0]

    @contextlib.contextmanager
    def to(self, pid: int) -> Iterator[None]:
        readers = self._readers
        with self._turn:
            try:
                readers.append(pid)
                _libc.set_ptracer(pid)
                yield
            finally:
                # A signal handler's call hands the grant back to the call that it interrupted.
                readers.remove(pid)
                _libc.set_ptracer(readers[-1])


_grants = _Grants()


def _find_program() -> str:
    packages = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    # A wheel's program goes to PREFIX/bin, or with "pip install --target" beside the package.
    sites = [packages]
    if not packages.endswith("-packages"):  # "pip install -e" leaves only a pointer there
        sites = [site for site in sys.path if os.path.exists(f"{site}/pystackx.pth")]
    for prefix in [packages, *(os.path.join(site, "..", "..", "..") for site in sites)]:
        bundled = os.path.join(prefix, "bin", "pystackx")
        if os.access(bundled, os.X_OK):
            return bundled
    found = shutil.which("pystackx")
    if found is None:
        raise InspectionError("the pystackx program is neither installed with this package nor on PATH")
    return found


def inspect_calling_thread(names: bool) -> dict[str, Any]:
    """Return the thread as pystackx's JSON has it, with its process's warnings."""
    arguments = [_find_program(), "caller", f"--tid={_libc.thread_id()}", f"--ident={_libc.pthread_self()}"]
    arguments += [f"--state={_libc.thread_state()}", f"--names={names}"]
    try:
        answer = _converse(arguments)
    except OSError as error:
        if error.errno is None:  # from a signal handler, such as a TimeoutError
            raise
        raise InspectionError(f"cannot run {arguments[0]}: {error}") from error
    if not answer.startswith("{") or not answer.endswith("\n"):
        raise InspectionError(answer.replace("pystackx: ", "", 1).strip() or f"{arguments[0]} ended without an answer")
    process = json.loads(answer)["processes"][0]
    thread: dict[str, Any] = process["threads"][0]
    if process["warnings"] and not any(frame["kind"] == "python" for frame in thread["frames"]):
        raise InspectionError("; ".join(process["warnings"]))
    thread["warnings"] = process["warnings"] or []
    return thread


def _converse(arguments: list[str]) -> str:
    with contextlib.ExitStack() as cleanup:
        childs_input, word = posix.pipe()
        cleanup.callback(posix.close, word)
        # While this end is open, writing the word cannot raise SIGPIPE.
        cleanup.callback(posix.close, childs_input)
        answer, childs_output = posix.pipe()
        cleanup.callback(posix.close, answer)
        try:
            actions = [(os.POSIX_SPAWN_DUP2, *pair) for pair in ((childs_input, 0), (childs_output, 1), (1, 2))]
            child = posix.posix_spawn(arguments[0], arguments, {}, file_actions=actions)
        finally:
            posix.close(childs_output)
        chunks: list[bytes] = []
        try:
            with _grants.to(child):
                posix.write(word, b"!")
                # The answer is one line. The pipe's end may never come, if another thread has forked.
                while True:
                    chunk = posix.read(answer, 1 << 16)
                    chunks.append(chunk)
                    if not chunk or chunk.endswith(b"\n"):
                        break
        except BaseException:
            with contextlib.suppress(ProcessLookupError):
                posix.kill(child, 9)
            raise
        finally:
            with contextlib.suppress(ChildProcessError):  # the program may reap or ignore its children
                posix.waitpid(child, 0)
    return b"".join(chunks).decode(errors="replace")
