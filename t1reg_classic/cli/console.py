"""Notices and progress, on standard error."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from ..errors import as_flags


def notice(message: str) -> None:
    click.echo(as_flags(message), err=True)


class NoticeHandler(logging.Handler):
    """Shows what the library logs."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = {logging.WARNING: "Warning: ", logging.ERROR: "Error: "}.get(record.levelno, "")
        notice(prefix + record.getMessage())


@contextmanager
def progress_bar(total: int, unit: str = "slice") -> Iterator[Callable[[int], object]]:
    """Yield a function that counts finished steps. The bar shows on a terminal, for slow work."""
    if total < 2 or not sys.stderr.isatty():
        yield lambda steps: None
        return
    from tqdm import tqdm

    with tqdm(total=total, unit=unit, delay=1, leave=False) as bar:
        yield bar.update
