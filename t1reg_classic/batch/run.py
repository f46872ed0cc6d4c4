"""A cohort's run, in three steps: divide it into studies, correct their series, measure them."""

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack
from dataclasses import asdict, dataclass, is_dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from .. import __version__
from ..analysis.ecv import SyntheticHaematocrit
from ..errors import InputError
from ..heart.outline import Outline
from ..io.results.database import DATABASE
from ..io.results.staging import check_replaceable, clear_unfinished, locked
from ..io.sources import KEY, record_rows
from ..pipeline import Options
from ..scheme import Scheme
from . import manifest
from .correcting import Job, Located, correct, find_series, is_intact, placeholder
from .measuring import MOST_IN_EXAMINATION, Findings, measure
from .pools import Failure, Pool, open_pool
from .rows import SERIES, SeriesRow
from .store import Stored, digest
from .studies import Study, divide
from .tables import INDEX, SEGMENTS, SUMMARY, write_tables

log = logging.getLogger(__name__)

_SEARCHES = Stored("searches", list[SeriesRow])
_FINDINGS = Stored("findings", Findings)
_Rows = dict[int, list[SeriesRow]]


@dataclass(frozen=True)
class Cohort:
    """How a run ended. The tables and the index page are in `out`.

    Attributes:
        made, reused, failed: Series, which add up to all of them.
        doubtful: Results whose verdict is review or fail.
        unmeasured: Series with a problem in their segments or ECV.
        skipped: Studies of a tree that have no T1 series.
    """

    out: Path
    made: int
    reused: int
    failed: int
    doubtful: int
    unmeasured: int
    skipped: int


def run_batch(
    source: Path | str,
    out: Path | str,
    options: Options | None = None,
    *,
    times_ms: ArrayLike | None = None,
    scheme: Scheme | str | None = None,
    outline: Mapping[str, Any] | None = None,
    synthetic_haematocrit: SyntheticHaematocrit | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    scheduler: str | Executor | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> Cohort:
    """Process a tree of studies, or those of a manifest, into `out`. A rerun does what is missing.

    A series that fails gets its reason in summary.csv, and is logged. Only what spoils the whole
    run raises an error: a bad manifest, no series at all, a full disk or a lost scheduler.

    Args:
        times_ms, scheme: As for `read`, for every series.
        outline: Labels and margins for every mask of the manifest, as fields of `Outline`.
        synthetic_haematocrit: For the studies of the manifest that have no measured one.
        overwrite: Replace results of another input or other options. The rest are still reused.
        workers: Processes on this machine; by default one for each core.
        scheduler: The address of a Dask scheduler, or any executor, to use instead.
        progress: Called with the number of series finished, and the number now expected.
    """
    root, out = (Path(os.path.abspath(path)) for path in (source, out))  # noqa: PTH100
    options = _absolute(options or Options())
    scheme = None if scheme is None else Scheme(scheme)
    if workers is not None and workers < 1:
        raise InputError(f"the number of workers must be at least 1, not {workers}")
    Outline("", **(outline or {}))  # refuses bad labels and margins once, not for every row
    if not root.exists():
        raise InputError(f"{root}: no such file or folder")
    plans = None
    if root.is_file() and root.suffix.lower() in manifest.SUFFIXES:
        plans = manifest.read_manifest(root, outline or {}, synthetic_haematocrit)
    _check_out(out, [root, *(f for p in plans or () for f in (*p.paths, *p.masks))], overwrite)
    key = digest(__version__, asdict(options), times_ms, scheme)
    job = Job(out, options, times_ms, scheme, overwrite, key)

    with ExitStack() as stack:
        stack.enter_context(locked(out / "batch"))
        stack.callback(clear_unfinished, out)
        pool = stack.enter_context(open_pool(scheduler, workers, out))
        studies = divide(root, plans, pool)
        by_study, made = _correct(job, studies, plans is not None, pool, progress)
        if plans is None and not any(row.has_grid for own in by_study.values() for row in own):
            by_study, made = _correct(job, studies, True, pool, progress)  # as `register` does
        rows = [row for _, own in sorted(by_study.items()) for row in sorted(own, key=_order)]
        count = Counter(row.status for row in rows)
        if not count["done"] + count["failed"]:
            raise InputError(f"{root}: no T1 series found; `t1moco inspect` lists what is there")
        summary = write_tables(out, rows, _measure(studies, by_study, pool))
    done = [row for row in summary if row["status"] == "done"]
    doubtful = sum(row["verdict"] != "pass" for row in done)
    unmeasured = sum("measuring_problem" in row for row in done)
    reused = len(done) - made
    return Cohort(out, made, reused, count["failed"], doubtful, unmeasured, count["skipped"])


def _correct(
    job: Job,
    studies: Sequence[Study],
    doubtful: bool,
    pool: Pool,
    progress: Callable[[int, int], object] | None,
) -> tuple[_Rows, int]:
    """The rows by the number of their study, and how many results are new."""
    out, made = job.out, 0
    known = {name: row for name, row in SERIES.read(out).items() if is_intact(out, row)}
    searches = _SEARCHES.read(out) if (out / KEY).exists() else {}  # only a search knows the paths
    by_study: _Rows = defaultdict(list)
    numbers, keys = {}, {}
    for number, study in enumerate(studies):
        plan = study.plan and [study.plan.label, [str(path) for path in study.plan.paths]]
        keys[number] = digest(job.key, study.stamp, study.suffix, plan, doubtful)
        rows = searches.get(keys[number])
        if rows is not None and all(r == known.get(r.result) for r in rows if r.key):
            by_study[number] = rows
        else:
            numbers[study] = number
    waiting, start = list(numbers), 0
    while part := waiting[start : start + max(8 * pool.capacity(), start // 8)]:
        start += len(part)  # each part rewrites sources.csv, so they grow with it
        located: dict[str, tuple[int, Located]] = {}
        for study, found in pool.map(partial(find_series, job, doubtful), part):
            if isinstance(found, Failure):
                log.error("%s", _with_path(found.message, study.parts[0]))
                path = study.plan.paths[0] if study.plan else study.parts[0]
                found = [Located(replace(placeholder(study, found.reason), key="none"), (path, 0))]
            for n, one in enumerate(found):
                if (row := known.get(one.row.result)) and row.key == one.row.key:
                    found[n] = Located(
                        replace(
                            row,
                            study=one.row.study,
                            origins=one.row.origins,
                            examination=one.row.examination,
                        ),
                        one.source,
                    )
            located |= {one.row.result: (numbers[study], one) for one in found}
            by_study[numbers[study]] += [one.row for one in found if not one.found]
        record_rows(out, {name: one.source for name, (_, one) in located.items()})
        series, finished = [one for _, one in located.values() if one.found], {}
        for one, outcome in pool.map(partial(correct, job), series):
            if isinstance(outcome, Failure):
                log.error("%s", _with_path(outcome.message, one.source[0]))
                outcome = replace(one.row, reason=outcome.reason), True
            finished[one.row.result], made = outcome[0], made + (not outcome[1])
            by_study[located[one.row.result][0]].append(outcome[0])
            if progress:
                expected = (sum(map(len, by_study.values())) + len(series) - len(finished)) * len(
                    studies
                )
                progress(sum(map(len, by_study.values())), expected // len(by_study))
        SERIES.write(out, finished)
        _SEARCHES.write(out, {keys[numbers[study]]: by_study[numbers[study]] for study in part})
    return by_study, made


def _measure(studies: Sequence[Study], by_study: _Rows, pool: Pool) -> list[Findings]:
    examinations = {}
    for number, own in sorted(by_study.items()):
        plan, groups = studies[number].plan, defaultdict(list)
        for row in sorted(own, key=_order):
            groups["" if plan else row.examination].append(row)
        for rows in groups.values():
            is_asked = plan and (plan.drawings or plan.problems)
            is_pairable = 1 < len(rows) <= MOST_IN_EXAMINATION
            if (is_asked or is_pairable) and any(row.status == "done" for row in rows):
                examinations[digest(rows, plan and replace(plan, paths=()))] = rows, plan
    out, keys = pool.out, {id(examination): key for key, examination in examinations.items()}
    stored = _FINDINGS.read(out, examinations).items()
    known = {k: own for k, own in stored if own.stamp == digest([out / f for f in own.files])}
    waiting = [examination for key, examination in examinations.items() if key not in known]
    for examination, found in pool.map(partial(measure, out), waiting):
        if isinstance(found, Failure):
            failure, found = found, Findings()
            found.fail(examination[0], failure)
        for message in found.messages:
            log.error("%s: %s", examination[0][0].study, message)
        found.stamp = "" if found.messages else digest([out / file for file in found.files])
        known[keys[id(examination)]] = found
    _FINDINGS.write(out, known)
    return [known[key] for key in examinations]


def _order(row: SeriesRow) -> tuple[str, str]:
    return row.examination, row.result


def _absolute(value: Any) -> Any:
    """Options whose paths hold on a worker in another folder."""
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{name: _absolute(part) for name, part in vars(value).items()})
    return value.absolute() if isinstance(value, Path) else value


def _check_out(out: Path, sources: Sequence[Path], overwrite: bool) -> None:
    if os.path.lexists(out) and not out.is_dir():
        raise InputError(f"{out} is not a folder; choose another -o")
    is_ours, real = (out / DATABASE).exists() or (out / "batch.sqlite").exists(), out.resolve()
    holds_other = not (is_ours or (out / KEY).exists()) and any(out.glob("[!.]*"))
    for source in map(Path.resolve, sources):
        if source == real or (holds_other and real.is_relative_to(source)):
            raise InputError(f"{out} is part of the input, which is never written to; change -o")
    nearby = [source for source in sources if source.parent.resolve() == real]
    for name in (SUMMARY, SEGMENTS, INDEX):
        check_replaceable(out / name, overwrite or is_ours, nearby)
    check_replaceable(out / KEY, True, nearby)


def _with_path(message: str, path: Path | None) -> str:
    return message if path is None or str(path.parent) in message else f"{path}: {message}"
