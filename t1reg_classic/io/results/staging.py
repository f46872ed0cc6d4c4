"""Output that appears whole or not at all, and that never costs the user a file.

A file is ours while its digest is the one noted when we wrote it. Any other file that is in the
way is renamed, never replaced.
"""

import filecmp
import hashlib
import json
import logging
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from ...errors import InputError

LEDGER = ".t1moco-written.json"
log = logging.getLogger(__name__)

Ours = Callable[[Path], bool]


def digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def is_ours(file: Path) -> bool:
    """Whether `staged` or `staged_files` wrote the file, and nobody has edited it since."""
    noted = _ledger(file.parent).get(file.name)
    return noted is not None and file.is_file() and noted == digest(file)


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
        _tidy(path)  # after a run that was killed
        yield
    finally:
        with suppress(OSError):
            lock_file.unlink()  # safe while held: a waiter sees that its file is gone and retries
        lock.release()


@contextmanager
def output(path: Path, overwrite: bool, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield where to write the file or folder `path`, which must be new unless `overwrite`."""
    with locked(path):
        check_replaceable(path, overwrite, inputs)
        with staged(path) as new:
            yield new


@contextmanager
def staged(path: Path, ours: Ours | None = None) -> Iterator[Path]:
    """Yield where to write a file or folder that then takes the place of `path`.

    Call it inside `locked(path)`. After an error, `path` is as it was. A caller that keeps its own
    digests says by `ours` which files may go, and no ledger is written.
    """
    with workplace(path) as new:
        yield new
        if not new.is_dir():
            place(new.parent, path.parent, [path.name], ours)
            return
        if ours is None:
            for folder, _, names in os.walk(new):
                _note(Path(folder), {name: digest(Path(folder, name)) for name in names})
        if path.is_symlink() or path.is_file():
            _set_aside(path)
        spent = list(_own_files(path, ours or is_ours))
        old = new.parent.with_name("old")
        if path.exists():
            path.rename(old)  # only a file can replace a file in one step
        new.rename(path)
        for file in spent:
            (old / file.relative_to(path)).unlink()


@contextmanager
def staged_files(
    folder: Path,
    names: Sequence[str],
    overwrite: bool,
    inputs: Sequence[Path] = (),
    ours: Ours | None = None,
) -> Iterator[Path]:
    """Yield a folder in which to write any of `names`, which then join the rest of `folder`.

    Without `overwrite`, a file that is already there must be the same as the new one.
    """
    with locked(folder / names[0]), workplace(folder / names[0]) as first:
        work = first.parent
        yield work
        for name in names:
            check_replaceable(folder / name, overwrite or _same(folder / name, work / name), inputs)
        place(work, folder, names[::-1], ours)  # the first marks the set as whole


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """As `staged`, for a file that no user edits, or that takes over all that the old one held."""
    with workplace(path) as new:
        yield new
        new.replace(path)


def place(work: Path, folder: Path, names: Sequence[str], ours: Ours | None = None) -> None:
    """Move these files from `work` into `folder`, in order. Of those not in `work`, ours go."""
    digests = {}
    for name in names:
        old, new = folder / name, work / name
        if not new.exists():
            discard(old, ours or is_ours)
            continue
        if os.path.lexists(old) and not (_same(old, new) or _may_go(old, ours or is_ours)):
            _set_aside(old)
        if ours is None:
            digests[name] = digest(new)
        old.parent.mkdir(parents=True, exist_ok=True)
        new.replace(old)
    if digests:
        with locked(folder / LEDGER), replacing(folder / LEDGER) as ledger:
            _note(ledger.parent, _ledger(folder) | digests)


def discard(path: Path, ours: Ours = is_ours) -> None:
    """Remove a file or folder, but for whatever in it the user has added or edited."""
    for file in list(_own_files(path, ours)):
        file.unlink()
    if not path.is_symlink():
        for folder, _, _ in os.walk(path, topdown=False):
            with suppress(OSError):
                Path(folder).rmdir()


def clear_unfinished(folder: Path) -> None:
    """Remove what killed runs left in `folder`. What a live one is writing stays."""
    for left in [*folder.glob(".*.partial"), *folder.glob(".*.lock")]:
        lock_file = left.with_suffix(".lock")
        with suppress(OSError), FileLock(lock_file, timeout=0):
            _tidy(folder / left.stem[1:])
            lock_file.unlink()


def check_replaceable(path: Path, overwrite: bool, inputs: Iterable[Path], what: str = "") -> None:
    """Refuse to write `path` over `inputs`, or over anything at all without `overwrite`."""
    if not os.path.lexists(path):
        return
    for source in inputs:
        if any(
            Path(whole(source)).is_relative_to(whole(path))
            for whole in (os.path.realpath, os.path.abspath)
        ):
            raise InputError(
                f"{path}: writing here would replace the input {source}; choose another `out=`"
            )
    if not overwrite:
        raise InputError(
            f"{path} {what or 'exists'}; pass `overwrite=True` to replace it, "
            "or choose another `out=`"
        )


@contextmanager
def workplace(path: Path) -> Iterator[Path]:
    """Yield a hidden stand-in for `path`, which is removed afterwards. Call it inside `locked`."""
    work = _partial(path)
    try:
        (work / "new").mkdir(parents=True)
        yield work / "new" / path.name
    except OSError as error:
        if error.filename is None or Path(error.filename).is_relative_to(work):
            error.filename = str(path)
        raise
    finally:
        _tidy(path)


def _partial(path: Path) -> Path:
    return path.with_name(f".{path.name}.partial")


def _tidy(path: Path) -> None:
    """Remove the workplace of `path`, after taking back what is left of the old folder."""
    if (old := _partial(path) / "old").is_dir():
        _take_back(old, path)
    shutil.rmtree(_partial(path), ignore_errors=True)


def _take_back(old: Path, path: Path) -> None:
    if not os.path.lexists(path):
        old.rename(path)
    elif old.is_dir() and path.is_dir() and not old.is_symlink():
        for entry in list(old.iterdir()):
            emptied = entry.is_dir() and not entry.is_symlink() and not _holds_files(entry)
            if not emptied and entry.name != LEDGER:
                _take_back(entry, path / entry.name)
    elif not _same(old, path):
        _set_aside(path, old)


def _holds_files(folder: Path) -> bool:
    return any(not entry.is_dir() or entry.is_symlink() for entry in folder.rglob("*"))


def _set_aside(path: Path, file: Path | None = None) -> None:
    """Give the user's file, which is at `path` or comes from there, a free name beside it."""
    stem, dot, suffixes = path.name.partition(".")
    names = (path.with_name(f"{stem}.kept-{number}{dot}{suffixes}") for number in count(1))
    free = next(name for name in names if not os.path.lexists(name))
    (file or path).rename(free)
    log.warning("%s was edited, or not written by this t1moco; it is kept as %s", path, free.name)


def _own_files(path: Path, ours: Ours) -> Iterator[Path]:
    if path.is_dir() and not path.is_symlink():
        for entry in path.iterdir():
            yield from _own_files(entry, ours)
    elif path.name == LEDGER or _may_go(path, ours):
        yield path


def _may_go(file: Path, ours: Ours) -> bool:
    return file.is_file() and not file.is_symlink() and ours(file)


def _same(old: Path, new: Path) -> bool:
    filecmp.clear_cache()  # it trusts sizes and times
    return old.is_file() and new.is_file() and filecmp.cmp(old, new, shallow=False)


def _ledger(folder: Path) -> dict[str, str]:
    try:
        return dict(json.loads((folder / LEDGER).read_bytes()))
    except OSError, ValueError, TypeError:
        return {}


def _note(folder: Path, digests: dict[str, str]) -> None:
    if digests:
        (folder / LEDGER).write_text(json.dumps(digests, indent=1), encoding="utf-8")
