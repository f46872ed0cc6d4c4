"""Errors in words, for the terminal and for files that may be shared."""

import os
import re
from pathlib import Path

from .errors import T1MocoError, as_flags

_PATH_START = re.compile(r"(?<![^\s'\"(])(/|[A-Za-z]:[\\/]|\\\\)(?=\S)")
_PATH_END = re.compile(r"[/\\:;,'\")\s]|\.?$")


def describe(error: BaseException) -> str:
    """An error as a user should read it."""
    if isinstance(error, MemoryError):
        return "out of memory; close other programs, or crop or split the series"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, T1MocoError | OSError):
        return as_flags(str(error))
    return f"unexpected {type(error).__name__} ({error}); please report this as a bug"


def without_paths(message: str, out: Path) -> str:
    """The message with "<file>" for each absolute path, but a result in `out` goes by its name."""

    def by_name(path: re.Match[str]) -> str:
        return path[1] if os.path.lexists(out / path[1] / "result.json") else path[0]

    in_out = re.escape(f"{out}{os.sep}") + r"([\w.-]+)(?=[ :;,]|$)"
    text, rest = "", re.sub(in_out, by_name, message)
    while start := _PATH_START.search(rest):
        text, rest = f"{text}{rest[: start.start()]}<file>", rest[start.start() :]
        # Names may hold spaces and punctuation, so only the file system knows where a path ends.
        ends = [end.start() for end in _PATH_END.finditer(rest)]
        end = max((end for end in ends if os.path.lexists(rest[:end])), default=0)
        if end == 0 or rest[end : end + 1] in {"/", "\\"}:  # a missing file, then the cause
            end = rest.rfind(": ", end)
        rest = rest[end:] if end > 0 else ""
    return text + rest
