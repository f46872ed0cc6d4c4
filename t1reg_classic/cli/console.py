"""Notices and progress, on standard error."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from ..errors import T1MocoError


def notice(message: str) -> None:
    click.echo(message, err=True)


def describe(error: BaseException) -> str:
    """An error as a user should read it."""
    if isinstance(error, MemoryError):
        return "out of memory; close other programs, or crop or split the series"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, T1MocoError | OSError):
        return str(error)
    return f"unexpected {type(error).__name__} ({error}); please report this as a bug"


class NoticeHandler(logging.Handler):
    """Shows what the library logs."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        notice(prefix + record.getMessage())


@contextmanager
def progress_bar(total: int, unit: str) -> Iterator[Callable[[int], object]]:
    """Yield a function that counts finished steps. The bar shows on a terminal, for slow work."""
    if total < 2 or not sys.stderr.isatty():
        yield lambda steps: None
        return
    from tqdm import tqdm

    with tqdm(total=total, unit=unit, delay=1, leave=False) as bar:
        yield bar.update
