"""Output that appears whole or not at all, whoever else writes and whenever a process dies."""

import filecmp
import logging
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ...errors import InputError

log = logging.getLogger(__name__)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Be the only writer of `path`. The system frees the lock of a process that dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock_file = path.with_name(f".{path.name}.lock")
    lock = FileLock(lock_file)
    try:
        lock.acquire(timeout=2)
    except Timeout:
        log.info("Waiting for another run that is writing %s", path)
        lock.acquire()
    try:
        _remove(_workplace(path))  # left by a run that was killed
        yield
    finally:
        with suppress(OSError):
            lock_file.unlink()  # safe while held: a waiter sees that its file is gone and retries
        lock.release()


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yield where to write a file or folder that then takes the place of `path`.

    Call it inside `locked(path)`. After an error, `path` is as it was.
    """
    work = _workplace(path)
    new, old = work / "new" / path.name, work / "old"
    try:
        new.parent.mkdir(parents=True)
        yield new
        if os.path.lexists(path) and (new.is_dir() or path.is_dir()):
            path.rename(old)  # only a file can replace a file in one step
        new.replace(path)
    except OSError as error:
        if error.filename is None or Path(error.filename).is_relative_to(work):
            error.filename = str(path)
        raise
    finally:
        if os.path.lexists(old) and not os.path.lexists(path):
            old.rename(path)
        _remove(work)


@contextmanager
def staged_files(
    folder: Path, names: Sequence[str], overwrite: bool, inputs: Sequence[Path] = ()
) -> Iterator[Path]:
    """Yield a folder in which to write any of `names`, which then join the rest of `folder`.

    Without `overwrite`, a file that is already there must be the same as the new one.
    """
    first = folder / names[0]
    with locked(first):
        work = _workplace(first)
        try:
            work.mkdir()
            yield work
            for name in names:
                old, new = folder / name, work / name
                same = old.is_file() and new.is_file() and filecmp.cmp(old, new, shallow=False)
                check_replaceable(old, overwrite or same, inputs)
            for name in reversed(names):  # the first marks the set as whole
                if (work / name).exists():
                    (work / name).replace(folder / name)
                else:
                    (folder / name).unlink(missing_ok=True)
        finally:
            _remove(work)


def clear_unfinished(folder: Path) -> None:
    """Remove what killed runs left in `folder`. What a live one is writing stays."""
    for left in [*folder.glob(".*.partial"), *folder.glob(".*.lock")]:
        lock_file = left.with_suffix(".lock")
        with suppress(OSError), FileLock(lock_file, timeout=0):
            _remove(left.with_suffix(".partial"))
            lock_file.unlink()


def check_replaceable(path: Path, overwrite: bool, inputs: Iterable[Path], what: str = "") -> None:
    """Refuse to write `path` over `inputs`, or over anything at all without `overwrite`."""
    if not os.path.lexists(path):
        return
    place = path.resolve()
    for source in inputs:
        if source.resolve().is_relative_to(place) or source.absolute().is_relative_to(
            path.absolute()
        ):
            raise InputError(
                f"{path}: writing here would replace the input {source}; choose another -o"
            )
    if not overwrite:
        raise InputError(
            f"{path} {what or 'exists'}; pass --overwrite to replace it, or choose another -o"
        )


def _workplace(path: Path) -> Path:
    return path.with_name(f".{path.name}.partial")


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
