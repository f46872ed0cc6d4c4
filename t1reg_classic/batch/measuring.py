"""Measuring one examination from what OUT holds, and turning that into rows and files."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from .. import pipeline
from ..analysis.ecv import Ecv, ecv
from ..analysis.segments import Table, segments
from ..decisions import Reviewed, reviewed
from ..errors import InputError
from ..export.tables import save_ecv, save_segments
from ..heart.outline import Outline
from ..io.results import is_result, open_result
from ..io.results.staging import staged_files
from ..report.bullseye import write_bullseye
from ..verdict import Verdict
from .choosing import Slice, choose, slices_of
from .patients import QUANTITIES, SEGMENTS, patient_row
from .pools import Failure
from .rows import EXAMINATIONS, Cells, Examination, Findings, SliceRow, reasons_of

MEASURED = "measured"
BULLSEYES = "bullseyes"
BULLSEYE = "bullseye.svg"
MOST_IN_EXAMINATION = 200  # more series than this are a folder of many patients


@dataclass(frozen=True, eq=False)
class Measurement:
    """An examination in memory. `patient` is its row of patients.csv."""

    examination: Examination
    slices: list[Slice]
    patient: Cells


def measure(
    out: Path | str,
    examination: Examination | str,
    *,
    load: Callable[[str], Reviewed] | None = None,
    t1_of: Callable[..., Table] = segments,
    ecv_of: Callable[..., Ecv] = ecv,
) -> Measurement:
    """Measure an examination as its decisions now stand. It writes no table and no picture.

    Args:
        examination: Its row, or its key.
        load: Gives a result by its name, for a caller that keeps them.
        t1_of, ecv_of: In place of `segments` and `ecv`, for a caller that keeps their answers.
    """
    out = Path(out).absolute()
    if isinstance(examination, str):
        if not (rows := EXAMINATIONS.read(out, [examination])):
            raise InputError(f"{out} holds no examination {examination}")
        examination = rows[examination]
    if len(examination.results) > MOST_IN_EXAMINATION:
        raise InputError(
            f"the study has over {MOST_IN_EXAMINATION} series; give each patient a row"
        )
    names = [name for name in examination.results if is_result(out / name)]
    slices = slices_of(examination, [load(name) if load else loaded(out, name) for name in names])
    for one in slices:
        one.problem = examination.problems.get(one.name, "")
        if one.outline and not (one.problem or one.is_rejected):
            try:
                _measure_t1(one, one.outline, t1_of)
            except InputError as error:
                one.problem = Failure.of(error, out).reason
    choose(slices)
    if haematocrit := examination.haematocrit or examination.synthetic:
        pairs = defaultdict(list)
        for one in slices:
            if one.contrast == "native" and one.table.slices:
                if one.partner:
                    pairs[one.scan, one.partner.scan].append(one)
                elif not one.why_not:
                    one.notes.append(
                        f"no ECV in slice {one.index}, which has no post-contrast partner"
                    )
        for (native, post), own in pairs.items():
            try:
                found = ecv_of(
                    native.result,
                    post.result,
                    [one.outline for one in own if one.outline],
                    haematocrit,
                    exclude={one.index: _excluded_in_pair(one) for one in own},
                )
            except InputError as error:
                own[0].problem = Failure.of(error, out).reason
                continue
            own[0].notes += [text for text in found.table.warnings if "the verdict is" not in text]
            for one in own:
                one.ecv = found if one.index in {row["slice"] for row in found.table.rows} else None
    return Measurement(examination, slices, patient_row(examination, slices))


def loaded(out: Path, name: str) -> Reviewed:
    """A result as reviewed. One of the last release gets its contours first."""
    return reviewed(pipeline.complete(open_result(out / name)))


def examine(out: Path, examination: Examination) -> tuple[Findings, list[Cells]]:
    """Measure, and write the pictures and ECV maps. Returns the findings and the segments' rows."""
    measured = measure(out, examination)
    by_result = defaultdict(list)
    for one in measured.slices:
        by_result[one.name].append(one)
    files = [file for own in by_result.values() for file in _save_maps(own)]
    patient = measured.patient
    if any(patient[f"{name}_segments"] for name in QUANTITIES):
        files.append(_save_bullseye(out / BULLSEYES / examination.key, patient))
        patient = patient | {"bullseye": files[-1].relative_to(out).as_posix()}
    findings = Findings(
        slices=tuple(map(_slice_row, measured.slices)),
        series={name: _summary_cells(own) for name, own in by_result.items()},
        patient=patient,
        exclusions=tuple(item for own in by_result.values() for item in _exclusions(own)),
        n_segments=sum(
            bool(r["segment"]) for s in measured.slices if not s.why_not for r in s.table.rows
        ),
        files=tuple(file.relative_to(out).as_posix() for file in files),
    )
    return findings, [row for own in by_result.values() for row in _segment_rows(examination, own)]


def _measure_t1(one: Slice, outline: Outline, t1_of: Callable[..., Table]) -> None:
    """A mask alone keeps its row for each label, and has segments if its wall is a found ring."""
    is_plain = outline.mask is not None and not (one.drawn.points or one.drawn.level)
    labelled = t1_of(one.result, outline) if is_plain else Table()
    if is_plain and (one.is_label_map or not one.result.hearts[one.index]):
        one.table = labelled
        return
    one.outline = replace(outline, level=one.level or "mid")
    one.table = t1_of(one.result, one.outline, exclude={one.index: one.excluded}) + labelled


def _excluded_in_pair(native: Slice) -> set[int]:
    return {*native.excluded, *(native.partner.excluded if native.partner else ())}


def _slice_row(one: Slice) -> SliceRow:
    partner = (one.partner.name, one.partner.index) if one.partner else None
    state = one.scan.standing.state(one.index)
    facts = one.contrast, one.level, partner, one.why_not, one.contours, one.ecv is not None, state
    return SliceRow(one.name, one.index, *facts)


def _summary_cells(slices: Sequence[Slice]) -> Cells:
    """Of one result."""
    result, standing = slices[0].result, slices[0].scan.standing

    def by_slice(texts: Sequence[str | None]) -> str:
        if len(set(texts)) == 1:
            return texts[0] or ""
        return "; ".join(f"slice {index}: {text}" for index, text in enumerate(texts) if text)

    def sentences(texts: Sequence[str]) -> str:
        return " ".join(f"{text[0].upper()}{text[1:]}." for text in dict.fromkeys(texts) if text)

    has_t1, has_ecv = any(one.table.slices for one in slices), any(one.ecv for one in slices)
    return {
        "verdict": str(result.meta.quality.worst.verdict),
        "score": result.meta.quality.worst.score,
        "reason": reasons_of(result),
        "contrast": slices[0].contrast,
        "level": " ".join(one.level or "none" for one in slices if any(s.level for s in slices)),
        "paired_with": " ".join(dict.fromkeys(one.partner.name for one in slices if one.partner)),
        "used": "yes" if any(not one.why_not for one in slices) else "no",
        "why_not": by_slice([one.why_not for one in slices]),
        "measured": "segments" * has_t1 + " and ECV" * has_ecv,
        "measuring_problem": " ".join(dict.fromkeys(f"{s.problem}." for s in slices if s.problem)),
        "measuring_notes": sentences([note for one in slices for note in one.notes]),
        "review": by_slice([standing.state(one.index) for one in slices]),
        "reader": ", ".join(dict.fromkeys(entry.reader for entry in standing.entries)),
        "comment": by_slice([standing.comments.get(one.index) for one in slices]),
        "excluded_frames": " ".join(map(str, sorted(standing.excluded_frames))),
    }


def _segment_rows(examination: Examination, slices: Sequence[Slice]) -> Iterator[Cells]:
    """Of one result: each region's T1, with its ECV where it has one."""
    free = slices[0].scan.free_regions().rows
    for one in slices:
        rows = {row["region"]: row for row in one.table.rows}
        for row in one.ecv.table.rows if one.ecv and one.partner else ():
            if row["slice"] == one.index and one.partner:
                paired = {"post_result": one.partner.name, "ecv_verdict": row["verdict"]}
                rows[row["region"]] = row | paired | rows.get(row["region"], {})
        common = {"contrast": one.contrast, "contours": one.contours, "result": one.name}
        common |= {
            "used": "no" if one.why_not else "yes",
            "review": one.scan.standing.state(one.index),
        }
        old = [
            r for r in examination.inherited if (r["result"], r["slice"]) == (one.name, one.index)
        ]
        if old and not one.scan.standing.on(one.index):
            yield from (row | common | {"contours": "mask", "used": "no"} for row in old)
        else:
            yield from (row | common for row in rows.values())
        drawn = {"contours": "reader", "used": "no"}
        yield from (row | common | drawn for row in free if row["slice"] == one.index)


def _exclusions(slices: Sequence[Slice]) -> Iterator[tuple[str, str, str]]:
    """Of one result."""
    for reason in slices[0].scan.standing.excluded_frames.values():
        yield "frame", "reader", reason
    for one in slices:
        if one.why_not:
            yield "slice", "reader" if one.is_rejected else "automatic", one.why_not
            continue
        yield from (("segment", "reader", reason) for reason in one.excluded.values())
        for row in () if one.is_accepted else one.table.rows:
            if row["segment"] and row["verdict"] == Verdict.FAIL:
                yield "segment", "automatic", "its verdict is fail"


def _save_maps(slices: Sequence[Slice]) -> list[Path]:
    """Of one result. Its own segments.csv and report already show the contours that were found."""
    folder, files = slices[0].result.folder / MEASURED, []
    table = sum((one.table for one in slices), Table())
    if table.slices and any(one.contours in {"mask", "reader"} for one in slices):
        files += save_segments(table, folder / "segments.csv", overwrite=True, bullseye=False)
    by_post = {one.partner.name: one.ecv for one in slices if one.ecv and one.partner}
    for post, found in by_post.items():
        name = "ecv" + f"-{post}" * (len(by_post) > 1)
        files += save_ecv(found, folder / name, overwrite=True, bullseye=False)
    return files


def _save_bullseye(folder: Path, patient: Cells) -> Path:
    panels, flagged = {}, {}
    for name, (unit, title) in QUANTITIES.items():
        values = {number: patient.get(f"{name}_{number:02}_{unit}") for number in SEGMENTS}
        if values := {number: value for number, value in values.items() if value is not None}:
            panels[title] = values
            flagged[title] = [n for n in values if patient[f"{name}_{n:02}_verdict"] != "pass"]
    with staged_files(folder, [BULLSEYE], overwrite=True) as work:
        write_bullseye(work / BULLSEYE, panels, flagged)
    return folder / BULLSEYE
