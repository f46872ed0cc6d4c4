"""A cohort's run, in three steps: divide it into studies, correct their series, measure them."""

import logging
import os
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass, is_dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from ..analysis.ecv import SyntheticHaematocrit
from ..errors import InputError, T1MocoError
from ..heart.outline import Outline
from ..io.results.staging import check_replaceable, clear_unfinished, locked
from ..io.sources import KEY, record_rows
from ..pipeline import Options
from ..scheme import Scheme
from . import manifest
from .correcting import Job, Located, Row, correct, find_series, is_intact, placeholder
from .feeding import Failure, Task, feed
from .measuring import MOST_IN_EXAMINATION, Findings, measure
from .memo import MEMO, Memo, digest
from .pools import open_pool
from .studies import Studies, Study
from .summary import INDEX, SEGMENTS, SUMMARY, Summary

log = logging.getLogger(__name__)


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
    sources = [root, *(path for plan in plans or () for path in (*plan.paths, *plan.masks))]
    _check_out(out, sources, overwrite)
    del sources
    job = Job(out, options, times_ms, scheme, overwrite, digest(asdict(options), times_ms, scheme))

    try:
        with ExitStack() as stack:
            stack.enter_context(locked(out / MEMO))
            stack.callback(clear_unfinished, out)
            memo = stack.enter_context(closing(Memo(out / MEMO)))
            scratch = stack.enter_context(closing(sqlite3.connect("")))
            run = _Run(job, memo, Studies(scratch, memo, out), Summary(scratch), progress)
            stack.callback(run.record_sources)
            pool = stack.enter_context(open_pool(scheduler, workers, out / MEMO))
            feed(pool, run.studies.survey(root, plans), out)
            is_tree, plans = plans is None, None
            feed(pool, run.corrections(doubtful=not is_tree), out)
            if is_tree and not run.counts["sure"]:  # as `register` does, take what is left
                run.summary.clear()
                run.counts.clear()
                feed(pool, run.corrections(doubtful=True), out)
            if not (run.counts["made"] + run.counts["reused"] + run.counts["failed"]):
                raise InputError(
                    f"{root}: no T1 series found; `t1moco inspect` lists what is there"
                )
            feed(pool, run.measurements(), out)
            run.summary.write(out)
            return run.outcome()
    except sqlite3.OperationalError as error:
        raise T1MocoError(
            f"{out}: {error}; make room there and in the temporary folder, then run again to resume"
        ) from error


def _absolute(value: Any) -> Any:
    """Options whose paths hold on a worker in another folder."""
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{name: _absolute(part) for name, part in vars(value).items()})
    return value.absolute() if isinstance(value, Path) else value


def _check_out(out: Path, sources: Sequence[Path], overwrite: bool) -> None:
    if os.path.lexists(out) and not out.is_dir():
        raise InputError(f"{out} is not a folder; choose another -o")
    is_ours, real = (out / MEMO).exists(), out.resolve()
    holds_other = not (is_ours or (out / KEY).exists()) and any(out.glob("[!.]*"))
    for source in map(Path.resolve, sources):
        if source == real or (holds_other and real.is_relative_to(source)):
            raise InputError(f"{out} is part of the input, which is never written to; change -o")
    nearby = [source for source in sources if source.parent.resolve() == real]
    for name in (SUMMARY, SEGMENTS, INDEX):
        check_replaceable(out / name, overwrite or is_ours, nearby)
    check_replaceable(out / KEY, True, nearby)


class _Run:
    """The main process's side of each step: the tasks that are needed, and their bookkeeping."""

    def __init__(
        self,
        job: Job,
        memo: Memo,
        studies: Studies,
        summary: Summary,
        progress: Callable[[int, int], object] | None,
    ) -> None:
        self.job, self.memo, self.studies, self.summary = job, memo, studies, summary
        self.counts: Counter[str] = Counter()
        self._progress, self._n_studies = progress, 0
        self._sources: dict[str, tuple[Path | None, int]] = {}
        self._searches: list[tuple[str, list[Row]]] = []
        self._recorded = 0
        if not (job.out / KEY).exists():  # only a new search knows the paths
            memo.forget("search")

    def corrections(self, doubtful: bool) -> Iterator[Task]:
        self._n_studies = len(self.studies)
        for study in self.studies:
            plan = study.plan and [study.plan.label, [str(path) for path in study.plan.paths]]
            key = digest(self.job.key, study.stamp, study.suffix, plan, doubtful)
            rows = self.memo.get("search", key)
            known = [self._known(row) for row in rows or ()]
            if rows is not None and all(known):
                self._count_search(rows)
                for row in known:
                    self._finish(study, row or {}, "reused")
            else:
                call = partial(find_series, self.job, study, doubtful)
                yield Task(call, partial(self._found, study, key))

    def measurements(self) -> Iterator[Task]:
        for number, rows in self.summary.examinations(MOST_IN_EXAMINATION + 1):
            plan = self.studies.plan(number)
            is_asked = plan and (plan.drawings or plan.problems)
            is_pairable = 1 < len(rows) <= MOST_IN_EXAMINATION
            if not (is_asked or is_pairable) or all(row["status"] != "done" for row in rows):
                continue
            key = digest(rows, plan and asdict(replace(plan, paths=())))
            known = self.memo.get("measure", key)
            if known and known.pop("stamp") == self._stamp_of(known["files"]):
                self.summary.extend(number, known["changes"], known["segments"])
            else:
                then = partial(self._measured, number, key, rows)
                yield Task(partial(measure, self.job.out, rows, plan), then)

    def record_sources(self) -> None:
        """A search may be remembered only once sources.csv has the paths that it found."""
        record_rows(self.job.out, self._sources)
        for key, rows in self._searches:
            self.memo.put("search", key, rows)
        self._recorded += len(self._sources)
        self._sources, self._searches = {}, []

    def outcome(self) -> Cohort:
        doubtful = unmeasured = 0
        for row in self.summary.rows():
            doubtful += row.get("verdict", "pass") != "pass"
            unmeasured += row["status"] == "done" and "measuring_problem" in row
        made, reused, failed = (self.counts[key] for key in ("made", "reused", "failed"))
        return Cohort(
            self.job.out, made, reused, failed, doubtful, unmeasured, self.counts["skipped"]
        )

    def _known(self, row: Row) -> Row | None:
        """The whole row, if the series needs no more work."""
        if "status" in row:
            return row
        rest = self.memo.get("series", row["_key"])
        return row | rest if rest and is_intact(self.job.out / row["result"], rest) else None

    def _found(self, study: Study, key: str, found: list[Located] | Failure) -> Iterator[Task]:
        if isinstance(found, Failure):
            log.error("%s", _with_path(found.message, study.parts[0]))
            row = placeholder(study, "failed", found.reason)
            found = [Located(row, study.plan.paths[0] if study.plan else study.parts[0])]
        else:
            self._searches.append((key, [located.row for located in found]))
        self._count_search([located.row for located in found])
        self._sources |= {one.row["result"]: (one.first_file, one.n_files) for one in found}
        # Each call rewrites the table, so calls become rarer as it grows.
        if max(len(self._sources), len(self._searches)) > self._recorded / 8:
            self.record_sources()
        for located in found:
            if known := self._known(located.row):
                self._finish(study, known, "reused")
            else:
                call = partial(correct, self.job, located.packed)
                yield Task(call, partial(self._corrected, study, located))

    def _corrected(self, study: Study, located: Located, made: tuple[Row, bool] | Failure) -> None:
        if isinstance(made, Failure):
            log.error("%s", _with_path(made.message, located.first_file))
            self._finish(study, located.row | {"status": "failed", "reason": made.reason}, "")
        else:
            self.memo.put("series", located.row["_key"], made[0])
            self._finish(study, located.row | made[0], "reused" if made[1] else "made")

    def _measured(self, study: int, key: str, rows: list[Row], found: Findings | Failure) -> None:
        if isinstance(found, Failure):
            failure, found = found, Findings()
            found.fail(rows, failure)
        for message in found.messages:
            log.error("%s: %s", rows[0]["study"], message)
        if not found.messages:
            self.memo.put("measure", key, asdict(found) | {"stamp": self._stamp_of(found.files)})
        self.summary.extend(study, found.changes, found.segments)

    def _stamp_of(self, files: Sequence[str]) -> str:
        return digest([self.job.out / file for file in files])

    def _count_search(self, rows: Sequence[Row]) -> None:
        self.counts.update(
            searched=1, found=len(rows), sure=sum(r.get("_has_grid", 0) for r in rows)
        )

    def _finish(self, study: Study, row: Row, how: str) -> None:
        self.summary.add(study.number, row, study.plan is not None)
        self.counts.update([how if row["status"] == "done" else row["status"], "finished"])
        if self._progress:
            expected = self.counts["found"] * self._n_studies / self.counts["searched"]
            self._progress(self.counts["finished"], round(expected))


def _with_path(message: str, path: Path | None) -> str:
    return message if path is None or str(path.parent) in message else f"{path}: {message}"
