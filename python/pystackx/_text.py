"""Lays out a thread's frames as text."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

_CFA_WIDTH = 14


def format_thread(thread: dict[str, Any]) -> str:
    """Return one line for each frame, source line and doubt."""
    return "".join(_escape(line) + "\n" for line in _lines(thread))


def _lines(thread: dict[str, Any]) -> Iterator[str]:
    if thread.get("incomplete"):
        yield _note("the outer C frames could not be unwound")
    if thread.get("in_greenlet"):
        yield _note("a greenlet begins here")
    after_gap = False
    for frame in thread["frames"]:
        # A gap lies below its frame, and so below the Python frames and inlined calls that are part of that frame.
        is_part_of_last = frame.get("inlined") or (frame["kind"] == "python" and "cfa" in frame)
        if after_gap and not is_part_of_last:
            yield _note("gap: C frames may be missing here")
            after_gap = False
        after_gap = after_gap or frame.get("gap", False)
        if frame.get("role"):
            continue
        yield _describe(frame)
        if "source" in frame:
            yield " " * (_CFA_WIDTH + 8) + frame["source"]
    for warning in thread["warnings"]:
        yield f"warning: {warning}"


def _describe(frame: dict[str, Any]) -> str:
    module = frame.get("module", "").rpartition("/")[2]
    parts = [
        f"{frame.get('cfa', '?'):>{_CFA_WIDTH}}",
        "py" if frame["kind"] == "python" else "C ",
        frame.get("qualname") or frame.get("function") or f"{module}+{frame.get('offset', frame.get('pc'))}",
    ]
    if "file" in frame:
        parts.append(f"{frame['file']}:{frame.get('line', '?')}")
    if module:
        parts.append(f"({module})")
    if frame.get("source_changed"):
        parts.append("(file changed since)")
    if frame.get("unverified"):
        parts.append("(unverified: may have returned)")
    return "  ".join(parts)


def _note(text: str) -> str:
    return " " * (_CFA_WIDTH + 2) + f"... {text}"


def _escape(line: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)
