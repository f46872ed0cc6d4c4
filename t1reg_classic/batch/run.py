"""A cohort's run: divide it into studies, correct their series, and measure the examinations."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field, is_dataclass, replace
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from .. import __version__
from ..analysis.ecv import SyntheticHaematocrit
from ..errors import InputError
from ..heart.outline import Outline
from ..io.results.database import DATABASE
from ..io.results.staging import check_replaceable, clear_unfinished, locked
from ..io.sources import KEY
from ..pipeline import Options
from ..scheme import Scheme
from . import manifest, tables
from .adopting import adopt
from .catalogue import Catalogue
from .correcting import Run
from .manifest import Plan
from .pools import TIMEOUT_S, open_pool
from .refreshing import update
from .rows import Cells
from .searching import Job
from .store import digest
from .studies import divide

log = logging.getLogger(__name__)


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
        run = Run(job, pool, Catalogue(out, roots), outline, synthetic_haematocrit, progress)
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


def _outcome(run: Run, contents: tables.Contents) -> Cohort:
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
