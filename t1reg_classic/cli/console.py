"""Notices and progress, on standard error."""

import logging

import click


def notice(message: str) -> None:
    click.echo(message, err=True)


def describe(error: BaseException) -> str:
    """An error as a user should read it."""
    if isinstance(error, MemoryError):
        return "out of memory; close other programs, or crop or split the series"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)


class NoticeHandler(logging.Handler):
    """Shows what the library logs."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        notice(prefix + record.getMessage())
