"""The task that pairs an examination's series, and measures segments and ECV in them."""

import logging
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..analysis.ecv import ecv
from ..analysis.segments import Table, segments
from ..errors import InputError
from ..failures import without_paths
from ..heart.outline import Outline
from ..io.formats.masks import read_masks
from ..io.results import Result, open_result
from ..io.results.staging import locked, staged
from ..report.regions import save_ecv, save_segments
from .manifest import Drawing, Plan
from .pairs import after_contrast, partners
from .pools import Failure
from .rows import SeriesRow

MEASURED = "measured"
MOST_IN_EXAMINATION = 200  # more series than this are a folder of many patients
_Pairs = Mapping[tuple[str, int], Sequence[SeriesRow]]


@dataclass
class Findings:
    """What an examination adds to the tables.

    Attributes:
        changes: Cells for the summary, by result.
        files: The files written, relative to OUT.
        messages: The failures, for the terminal.
    """

    changes: dict[str, dict[str, Any]] = field(default_factory=dict)
    segments: list[dict[str, Any]] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    messages: list[str] = field(default_factory=list)
    stamp: str = ""

    def add(self, name: str, column: str, text: str) -> None:
        cells = self.changes.setdefault(name, {})
        if text not in cells.get(column, ""):
            cells[column] = f"{cells.get(column, '')} {text}".strip()

    def fail(self, rows: Sequence[SeriesRow], failure: Failure) -> None:
        self.messages.append(failure.message)
        for row in rows:
            self.add(row.result, "measuring_problem", failure.reason + ".")


def measure(out: Path, examination: tuple[Sequence[SeriesRow], Plan | None]) -> Findings:
    """The rows are those of the examination's series, failed ones included."""
    rows, plan = examination
    if len(rows) > MOST_IN_EXAMINATION:
        raise InputError(f"the study has over {MOST_IN_EXAMINATION} series; give each a row")
    findings = Findings()
    done = [row for row in rows if row.status == "done"]
    results = {row.result: open_result(out / row.result) for row in done}
    pairs = partners(done, {name: result.geometry for name, result in results.items()})
    for (name, _), posts in pairs.items():
        findings.add(name, "contrast", "native")
        if len(posts) == 1:
            findings.add(name, "paired_with", posts[0].result)
            findings.add(posts[0].result, "paired_with", name)
    for name in after_contrast(done):
        findings.add(name, "contrast", "post")
    if plan is None:
        return findings

    problems = [*plan.problems]
    if plan.drawings and len({row.examination for row in rows} - {""}) > 1:
        problems.append(
            f"the manifest, line {plan.line}: the study holds several examinations, so its masks "
            "and haematocrit could belong to either; give each a path and a study of its own"
        )
    for problem in problems:
        findings.fail(rows, Failure.of(InputError(problem), out))
    drawn = defaultdict(list)
    for drawing in () if problems else plan.drawings:
        own = [row for row in rows if drawing.origin in row.origins]
        try:
            drawn[_target(drawing, own, results).result].append(drawing)
        except InputError as error:
            findings.fail(own or rows, Failure.of(error, out))
    for row in done:
        if drawings := drawn[name := row.result]:
            with _warnings() as notes:
                _measure(results[name], row, drawings, plan, rows, pairs, findings)
            for note in notes:
                findings.add(name, "measuring_notes", without_paths(note, out) + ".")
    return findings


def _target(
    drawing: Drawing, rows: Sequence[SeriesRow], results: Mapping[str, Result]
) -> SeriesRow:
    """The series that an outline was drawn on: the one named, or the native one that it fits."""
    where = f"the manifest, line {drawing.line}"
    named = _named(drawing.series, rows, where) if drawing.series else rows
    fitting, errors = [], []
    for row in named:
        try:
            if row.result in results:
                read_masks(str(drawing.outline.mask), results[row.result].geometry)
                fitting.append(row)
        except InputError as error:
            errors.append(str(error))
    if not fitting:
        raise InputError(errors[0] if errors else f"{where}: its series has no result")
    enhanced = after_contrast(rows)
    fitting = [row for row in fitting if row.result not in enhanced] or fitting
    if len(fitting) > 1:
        raise InputError(
            f"{where}: the mask fits {' and '.join(row.result for row in fitting)}; "
            "name its own in the column `series`"
        )
    has_partner = any(name != fitting[0].result for name in enhanced)
    if not (drawing.series or has_partner) and any(row.status != "done" for row in rows):
        raise InputError(
            f"{where}: the mask may belong to a series of this study that failed; "
            "mend that one, or name the mask's own in the column `series`"
        )
    return fitting[0]


def _named(word: str, rows: Sequence[SeriesRow], where: str) -> list[SeriesRow]:
    word = word.lower().removesuffix(".0")  # pandas writes a column with gaps as floats
    named = [
        row
        for row in rows
        if f"{row.result}-".startswith(f"{word}-")
        or (word.isdecimal() and int(word) == row.series_number)
    ]
    if not named:
        raise InputError(
            f"{where}: the study has no T1 series with that name or number; see summary.csv"
        )
    return named


def _measure(
    result: Result,
    row: SeriesRow,
    drawings: Sequence[Drawing],
    plan: Plan,
    rows: Sequence[SeriesRow],
    pairs: _Pairs,
    findings: Findings,
) -> None:
    out, table = result.folder.parent, Table()
    by_post: dict[str, list[Outline]] = defaultdict(list)
    for drawing in drawings:
        try:
            measured = segments(result, drawing.outline)
            table += measured
            for part in measured.slices if plan.haematocrit else ():
                index = part.placed.slice_index
                if post := _post(drawing, pairs.get((result.name, index), ()), rows):
                    by_post[post].append(replace(drawing.outline, slice_index=index))
                elif result.name not in after_contrast(rows):
                    note = f"No ECV in slice {index}, which has no post-contrast partner."
                    findings.add(result.name, "measuring_notes", note)
        except InputError as error:
            findings.fail([row], Failure.of(error, out))
    cells = {(own["slice"], own["region"]): {"study": row.study} | own for own in table.rows}
    if len(cells) < len(table.rows):
        cause = f"the manifest, line {drawings[-1].line}: a slice has two masks; keep one"
        findings.fail([row], Failure(cause, cause))
        return
    if not cells:
        return
    folder = result.folder / MEASURED
    with locked(folder), staged(folder) as work:
        files = save_segments(table, work / "segments.csv")
        for post, outlines in by_post.items():
            assert plan.haematocrit
            try:
                found = ecv(result, out / post, outlines, plan.haematocrit)
            except InputError as error:
                findings.fail([row], Failure.of(error, out))
                continue
            files += save_ecv(found, work / ("ecv" + f"-{post}" * (len(by_post) > 1)))
            for own in found.table.rows:
                extra = {"study": row.study, "post_result": post, "ecv_verdict": own["verdict"]}
                key = own["slice"], own["region"]
                cells[key] = own | extra | cells.get(key, {})
    files = [(folder / file.relative_to(work)).relative_to(out) for file in files]
    findings.files += [file.as_posix() for file in files]
    findings.segments += cells.values()
    changes = findings.changes.setdefault(result.name, {})
    changes["_overlays"] = [file.as_posix() for file in files if "overlay" in file.name]
    has_ecv = any("post_result" in own for own in cells.values())
    changes["measured"] = "segments" + " and ECV" * has_ecv
    if any(drawing.post_series for drawing in drawings) and by_post:
        changes["paired_with"] = " ".join(by_post)


def _post(drawing: Drawing, posts: Sequence[SeriesRow], rows: Sequence[SeriesRow]) -> str | None:
    where = f"the manifest, line {drawing.line}"
    if drawing.post_series:
        named = _named(drawing.post_series, rows, where)
        posts = [row for row in named if row in posts] or named
    if len(posts) > 1:
        raise InputError(
            f"{where}: the post-contrast series could be "
            f"{' or '.join(row.result for row in posts)}; name one in the column `post_series`"
        )
    return posts[0].result if posts else None


@contextmanager
def _warnings() -> Iterator[list[str]]:
    """Collect what this thread logs, which nobody would see on a worker."""
    notes: list[str] = []
    thread = threading.get_ident()

    class Collector(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.thread == thread:
                notes.append(record.getMessage())

    logger, handler = logging.getLogger("t1reg_classic.analysis"), Collector(logging.WARNING)
    logger.addHandler(handler)
    try:
        yield notes
    finally:
        logger.removeHandler(handler)
