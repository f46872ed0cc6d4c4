"""A cohort's run: divide it into studies, correct their series, and measure the examinations."""

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field, is_dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from .. import __version__, pipeline
from ..analysis.ecv import SyntheticHaematocrit
from ..errors import InputError
from ..heart.outline import Outline
from ..io import Found
from ..io.results.database import DATABASE
from ..io.results.staging import check_replaceable, clear_unfinished, locked
from ..io.sources import KEY
from ..pipeline import Options
from ..scheme import Scheme
from . import manifest, tables
from .adopting import adopt
from .catalogue import Catalogue
from .manifest import Plan
from .placing import Listing, place_plan
from .pools import TIMEOUT_S, Failure, Pool, open_pool
from .refreshing import update
from .rows import Cells, Examination, Member, SeriesRow
from .searching import Job, placeholder, search
from .store import Stored, digest
from .studies import Study, divide

log = logging.getLogger(__name__)

_SEARCHES = Stored("searches", list[Member])
_SEVERAL = (
    "the study holds several examinations, so its label, masks and haematocrit could belong to "
    "either; give each a path and a study of its own"
)


@dataclass(frozen=True)
class Cohort:
    """How a run ended. The counts are of its own input; the tables in `out` hold earlier runs too.

    Attributes:
        made, reused, failed: Series, which add up to all of them.
        doubtful: Results whose verdict is review or fail.
        unmeasured: Series with a problem in their segments or ECV.
        skipped: Studies of a tree that have no T1 series.
        patients: The rows of patients.csv, whose empty cells are left out.
    """

    out: Path
    made: int
    reused: int
    failed: int
    doubtful: int
    unmeasured: int
    skipped: int
    patients: list[Cells] = field(repr=False)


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
    timeout_s: float = TIMEOUT_S,
    progress: Callable[[int, int], object] | None = None,
) -> Cohort:
    """Add a tree of studies, or those of a manifest, to the cohort in `out`.

    A series that fails gets its reason in summary.csv, and is logged. Only what spoils the whole
    run raises an error: a bad manifest, no series at all, a full disk or a cluster that is lost.

    Args:
        times_ms, scheme: As for `read`, for every series.
        outline: Labels and margins for every mask and contour, as fields of `Outline`.
        synthetic_haematocrit: For the studies that have no measured one.
        overwrite: Replace results of another input or other options. The rest are still reused.
        workers: Processes on this machine; by default one for each core.
        scheduler: The address of a Dask scheduler, or any executor, to use instead.
        timeout_s: A series fails after this long for each of its slices.
        progress: Called with the number of series finished, and the number now expected.
    """
    root, out = (Path(os.path.abspath(path)) for path in (source, out))  # noqa: PTH100
    options, outline = _absolute(options or Options()), dict(outline or {})
    scheme = None if scheme is None else Scheme(scheme)
    if workers is not None and workers < 1:
        raise InputError(f"the number of workers must be at least 1, not {workers}")
    if not timeout_s > 0:
        raise InputError(f"`timeout_s=` must be more than 0, not {timeout_s}")
    Outline(**outline)  # refuses bad labels and margins once, not for every row
    if not root.exists():
        raise InputError(f"{root}: no such file or folder")
    plans: list[Plan] = []
    if root.is_file() and root.suffix.lower() in manifest.SUFFIXES:
        plans, unused = manifest.read_manifest(root, outline)
        if unused:
            log.warning("%s: these columns are not used: %s", root, ", ".join(unused))
    roots = [root, *(path for plan in plans for path in plan.paths)]
    _check_out(out, [*roots, *(mask for plan in plans for mask in plan.masks)], overwrite)
    key = digest(__version__, asdict(options), times_ms, scheme)
    job = Job(out, options, times_ms, scheme, overwrite, key)

    with ExitStack() as stack:
        stack.enter_context(locked(out / "batch"))
        stack.callback(clear_unfinished, out)
        adopt(out)
        pool = stack.enter_context(open_pool(scheduler, workers, out, timeout_s))
        studies = divide(root, plans, pool)
        run = _Run(job, pool, Catalogue(out, roots), outline, synthetic_haematocrit, progress)
        stack.callback(run.catalogue.save)
        run.correct(studies, doubtful=bool(plans))
        if not (plans or run.has_series):  # as `register` does, take what is left
            run.correct(studies, doubtful=True)
        run.catalogue.prune([plan.label for plan in plans])
        run.place_plans()
        contents = update(pool) if run.catalogue.rows else None
    if contents is None or not run.counts["made"] + run.counts["reused"] + run.counts["failed"]:
        rows = [run.catalogue.rows[name] for name in run.catalogue.seen]
        causes = "".join(
            f" ({reason})" for reason, _ in Counter(r.reason for r in rows).most_common(3)
        )
        raise InputError(
            f"{root}: no T1 series found{causes}; `t1moco inspect` lists what is there"
        )
    return _outcome(run, contents)


@dataclass(eq=False)
class _Run:
    """The main process's side of a run."""

    job: Job
    pool: Pool
    catalogue: Catalogue
    outline: dict[str, Any]
    synthetic: SyntheticHaematocrit | None
    progress: Callable[[int, int], object] | None
    counts: Counter[str] = field(default_factory=Counter)
    listings: list[Listing] = field(default_factory=list)
    has_series: bool = False

    def correct(self, studies: Sequence[Study], doubtful: bool) -> None:
        """Give each series of the studies a row, an examination and, if it can, a result."""
        catalogue, job = self.catalogue, self.job
        catalogue.start()
        self.counts = Counter(studies=len(studies))
        searches, waiting = _SEARCHES.read(job.out), {}
        for study in studies:
            paths = study.plan and [study.plan.label, list(map(os.fsencode, study.plan.paths))]
            key = digest(job.key, study.stamp, paths, doubtful)
            members = searches.get(key)
            if members is not None and all(map(self._is_known, members)):
                catalogue.seen.update(member.result for member in members)
                self._group(study, members)
                for member in members:
                    self._count(catalogue.rows[member.result], "reused")
            else:
                waiting[study] = key
        todo, start = list(waiting), 0
        # Each part rewrites sources.csv, so the parts grow with it.
        while part := todo[start : start + max(32 * self.pool.capacity(), start // 8)]:
            start += len(part)
            found = self._correct_part(part, doubtful)
            _SEARCHES.write(job.out, {waiting[study]: members for study, members in found.items()})

    def place_plans(self) -> None:
        """Apply the manifest's rows where they, their masks or their results have changed."""
        catalogue, waiting = self.catalogue, []
        for listing in self.listings:
            own = catalogue.examinations[listing.examination.key]
            rows = [catalogue.rows[name] for name in own.results]
            facts = [(row.result, row.status, row.digest) for row in rows]
            entries = [replace(entry, line=0) for entry in listing.plan.entries]
            stamp = digest(facts, entries, listing.plan.draws, listing.plan.decides)
            if own.problems or own.plan_stamp != stamp:
                waiting.append(replace(listing, examination=replace(own, plan_stamp=stamp)))
        for listing, placed in self.pool.map(partial(place_plan, self.job.out), waiting):
            own = listing.examination
            if isinstance(placed, Failure):
                problems = dict.fromkeys(own.results, placed.reason)
                placed = replace(own, problems=problems), [placed.message]
            catalogue.put_examination(placed[0])
            for message in placed[1]:
                log.error("%s: %s", own.study, message)
        catalogue.save()

    def _is_known(self, member: Member) -> bool:
        catalogue, name = self.catalogue, member.result
        is_free = name in catalogue.sources and name not in catalogue.seen
        return is_free and catalogue.is_finished(name, member.content, self.job.key)

    def _correct_part(self, studies: Sequence[Study], doubtful: bool) -> dict[Study, list[Member]]:
        catalogue, job = self.catalogue, self.job
        searched = dict(
            self.pool.map(partial(search, job, doubtful), studies, lambda study: study.size)
        )
        members: dict[Study, list[Member]] = {study: [] for study in studies}
        waiting, finished = [], []
        for study in studies:  # in their own order, so that names do not depend on chance
            if isinstance(located := searched[study], Failure):
                located = [placeholder(job, study, (study.plan or study).paths[0], located)]
            for one in located:
                members[study].append(member := catalogue.enter(one))
                row = catalogue.rows[member.result]
                if one.message:
                    log.error("%s", _with_path(one.message, one.source))
                if one.found and not catalogue.is_finished(row.result, row.content, job.key):
                    waiting.append((row, replace(one.found, name=row.result)))
                else:
                    finished.append(row)
            self._group(study, members[study])
        catalogue.save()
        for row in finished:
            self._count(row, "reused")
        for (row, found), made in self.pool.map(partial(_correct, job), waiting, _n_slices):
            if isinstance(made, Failure):
                log.error("%s", _with_path(made.message, found.source.files[0]))
                is_kept = row.status == "done"
                made = (
                    replace(row, refusal=made.reason) if is_kept else row.failed(made.reason),
                    "failed",
                )
            catalogue.put(made[0])
            self._count(*made)
        catalogue.save()
        return members

    def _group(self, study: Study, members: Sequence[Member]) -> None:
        """Put the study's series into examinations."""
        catalogue, plan = self.catalogue, study.plan
        self.counts.update(searched=1, found=len(members))
        self.has_series |= any(member.is_series for member in members)
        is_plain = plan and not (plan.label or plan.entries or plan.haematocrit or plan.problems)
        if plan and not (is_plain and _are_several(members)):
            self._apply(plan, catalogue.join_plan(members, plan), members)
            return
        visits = defaultdict(list)
        for member in members:
            visits[member.visit].append(member)
        for own in visits.values():
            examination = catalogue.join_visit(own)
            if examination:
                catalogue.put_examination(
                    replace(examination, outline=self.outline, synthetic=self.synthetic)
                )

    def _apply(self, plan: Plan, examination: Examination, members: Sequence[Member]) -> None:
        if any(member.is_series for member in members):  # else its data are away, and it stays
            problems = [
                *plan.problems,
                *[f"the manifest, line {plan.line}: {_SEVERAL}"] * _are_several(members),
            ]
            examination = replace(
                examination,
                haematocrit=plan.haematocrit if plan.has_haematocrit else examination.haematocrit,
                synthetic=self.synthetic,
                outline=self.outline,
            )
            if problems or not (plan.draws or plan.decides):
                faults = dict.fromkeys(examination.results if problems else (), "; ".join(problems))
                examination = replace(examination, problems=faults)
            else:
                self.listings.append(Listing(examination, plan, tuple(members)))
        self.catalogue.put_examination(examination)

    def _count(self, row: SeriesRow, how: str) -> None:
        self.counts.update([how if row.status == "done" else row.status, "finished"])
        if self.progress:
            expected = self.counts["found"] * self.counts["studies"] / self.counts["searched"]
            self.progress(self.counts["finished"], round(expected))


def _correct(job: Job, series: tuple[SeriesRow, Found]) -> tuple[SeriesRow, str]:
    row, found = series
    outcome = pipeline.process(found, job.out, job.options, overwrite=job.overwrite, reuse=True)
    row = replace(row.finished(outcome.result), job=job.key, refusal="")
    return row, "reused" if outcome.reused else "made"


def _n_slices(series: tuple[SeriesRow, Found]) -> int:
    return series[1].geometry.shape[2] if series[1].geometry else 1


def _are_several(members: Sequence[Member]) -> bool:
    """Whether the headers show more than one examination, or repeat a number in two."""
    numbered = {(m.number, m.visit) for m in members if m.is_dicom and m.number is not None}
    repeats = len({number for number, _ in numbered}) < len(numbered)
    return repeats or len({member.examination for member in members} - {""}) > 1


def _outcome(run: _Run, contents: tables.Contents) -> Cohort:
    rows = [
        r for r in contents.summary() if r["result"] in run.catalogue.seen and r["status"] == "done"
    ]
    problems = [
        (row["study"], row["measuring_problem"]) for row in rows if row.get("measuring_problem")
    ]
    for study, problem in dict.fromkeys(problems):
        log.error("%s is not wholly measured: %s", study, problem)
    made, reused, failed, skipped = (
        run.counts[how] for how in ("made", "reused", "failed", "skipped")
    )
    doubtful = sum(row["verdict"] != "pass" for row in rows)
    patients = list(contents.patients())
    return Cohort(run.job.out, made, reused, failed, doubtful, len(problems), skipped, patients)


def _absolute(value: Any) -> Any:
    """Options whose paths hold on a worker in another folder."""
    if is_dataclass(value) and not isinstance(value, type):
        parts = {name: (part, _absolute(part)) for name, part in vars(value).items()}
        changes = {name: new for name, (old, new) in parts.items() if new is not old}
        return replace(value, **changes) if changes else value
    return value.absolute() if isinstance(value, Path) else value


def _check_out(out: Path, sources: Sequence[Path], overwrite: bool) -> None:
    if os.path.lexists(out) and not out.is_dir():
        raise InputError(f"{out} is not a folder; choose another `out=`")
    is_ours, real = (
        any((out / name).exists() for name in (DATABASE, KEY)),
        out.resolve(),
    )
    holds_other = not is_ours and any(out.glob("[!.]*"))
    nearby = []
    for source in map(Path, map(os.path.realpath, sources)):
        if source == real or (holds_other and real.is_relative_to(source)):
            raise InputError(
                f"{out} is part of the input, which is never written to; change `out=`"
            )
        nearby += [source] * (source.parent == real)
    for name in tables.FILES:
        check_replaceable(out / name, overwrite or is_ours, nearby)
    check_replaceable(out / KEY, True, nearby)


def _with_path(message: str, path: Path | None) -> str:
    return message if path is None or str(path.parent) in message else f"{path}: {message}"
