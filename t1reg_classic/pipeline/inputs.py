"""Every series under a path, one after the other, with the key from results to their inputs."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from .. import io
from ..errors import InputError
from ..io import Found
from ..io.results import is_result, open_result
from ..io.sources import read_sources, record_rows, record_sources
from .job import Options, earlier_result
from .reusing import made_from
from .running import Outcome, process

log = logging.getLogger(__name__)


def process_all(
    path: Path | str,
    out: Path | str,
    options: Options | None = None,
    *,
    times_ms: ArrayLike | None = None,
    scheme: str | None = None,
    select: Iterable[str | int] = (),
    overwrite: bool = False,
    progress: Callable[[int], AbstractContextManager[Any]] = lambda slices: nullcontext(),
) -> Iterator[tuple[Found, Outcome | Exception]]:
    """`process` each series that `io.scan` finds, and yield it with its outcome or its error.

    Args:
        progress: Entered for each series with its number of slices; gives `process` its `progress`.
    """
    path, out, options = Path(path), Path(out), options or Options()
    if os.path.lexists(out) and not out.is_dir():
        raise InputError(f"{out} is not a folder; choose another `out=`")
    exclude = [] if _is_within(path, out) else [out]
    scan = io.scan(path, times_ms=times_ms, scheme=scheme, select=select, exclude=exclude)
    if count := sum(len(part.files) for part in scan.skipped):
        log.info("Skipped %d other file%s; `t1moco inspect` says why.", count, "s" * (count > 1))
    taken = {found.name for found in scan.found}
    known = {name: file for name, file in read_sources(out).items() if name not in taken}
    series = [_named_as_before(found, out, options, known) for found in scan.found]
    if len({found.name for found in series}) < len(series):
        raise InputError(f"{path} holds copies of one result; refit them one at a time")
    # The key comes first, so that no result is without its row if the run is killed.
    fresh = {f.name: f.source for f in series if not (f.problem or (out / f.name).exists())}
    record_sources(out, fresh)
    reused = {}
    try:
        for number, found in enumerate(series, 1):
            log.info("%s%s", f"[{number}/{len(series)}] " * (len(series) > 1), _title(found))
            folder, slices = out / found.name, found.geometry.shape[2] if found.geometry else 1
            try:
                if folder.exists() and _is_within(folder, path) and not is_result(folder):
                    raise InputError(
                        f"{folder} is part of the input, which is never replaced; change `out=`"
                    )
                with progress(slices if options.method else 1) as step:
                    outcome = process(found, out, options, overwrite=overwrite, progress=step)
            except Exception as error:  # whatever spoils one series must not stop the others
                yield found, error
                continue
            if outcome.reused:
                reused[found.name] = found.source
            elif found.name not in fresh:
                record_sources(out, {found.name: found.source})
            yield found, outcome
    finally:
        record_sources(out, reused)
        record_rows(out, {name: None for name in fresh if not is_result(out / name)})


def _named_as_before(found: Found, out: Path, options: Options, known: dict[str, Path]) -> Found:
    """A series keeps its result's name in a refit, after a move, and in another release."""
    try:
        if not options.method and (earlier := earlier_result(found)):
            return replace(found, name=earlier.name)
    except InputError as error:
        return replace(found, problem=str(error))
    if found.problem or (out / found.name).exists():
        return found
    file = found.source.files[0].absolute()

    def shared_end(name: str) -> int:
        pairs = zip(file.parts[::-1], known[name].parts[::-1], strict=False)
        return sum(part == old for part, old in pairs)

    alike = [name for name, old in known.items() if old.name == file.name]
    for name in sorted(alike, key=shared_end, reverse=True)[:3]:
        is_free = known[name] == file or not os.path.lexists(known[name])
        with suppress(InputError):
            if is_free and made_from(open_result(out / name), found.load(), options):
                del known[name]
                return replace(found, name=name)
    return found


def _is_within(path: Path, folder: Path) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))


def _title(found: Found) -> str:
    if found.problem or not found.geometry:
        return found.name
    x, y, slices = found.geometry.shape
    size = f"{x} x {y}" + f", {slices} slices" * (slices > 1)
    return f"{found.name}: {size}, {found.n_frames} frames, scheme {found.scheme}"
