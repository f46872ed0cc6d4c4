"""Bringing a cohort's measurements and tables up to date with its results and decisions."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

from .. import __version__, decisions
from ..errors import InputError
from ..io.results import RECORD
from ..io.results.database import DATABASE
from ..io.results.staging import discard
from .adopting import adopt
from .measuring import BULLSEYES, examine
from .pools import Failure, Pool, this_process
from .rows import EXAMINATIONS, FINDINGS, SEGMENT_ROWS, SERIES, Cells, Findings
from .store import digest
from .tables import Contents, write_tables

_STORED_AT_ONCE = 32
_MOST_ROUNDS = 3


def refresh(out: Path | str) -> list[Cells]:
    """Measure again what has changed in a folder of results, and write its tables.

    It needs no source file. Returns the rows of patients.csv, whose empty cells are left out.
    """
    out = Path(out).absolute()
    if not ((out / DATABASE).exists() or any(out.glob(f"[!.]*/{RECORD}"))):
        raise InputError(f"{out} holds no results; give the output folder of a run")
    return list(update(this_process(out)).patients())


def examination_of(out: Path | str, result: str) -> str:
    """The key of the examination that a result of this folder belongs to."""
    adopt(out)
    for key, examination in EXAMINATIONS.read(Path(out)).items():
        if result in examination.results:
            return key
    raise InputError(f"{out} holds no result {result}")


def update(pool: Pool) -> Contents:
    """Decisions that are made meanwhile get another round."""
    adopt(pool.out)
    for _ in range(_MOST_ROUNDS):
        last = decisions.last_id(pool.out)
        if _measure_changed(pool):
            adopt(pool.out)  # results of the last release have got their contours and verdicts
        if decisions.last_id(pool.out) == last:
            break
    return write_tables(pool.out)


def _measure_changed(pool: Pool) -> bool:
    out = pool.out
    decided = defaultdict(int, {entry.result: entry.id for entry in decisions.history(out)})
    series, examinations, before = SERIES.read(out), EXAMINATIONS.read(out), FINDINGS.read(out)
    stamps = {}
    for key, own in examinations.items():
        rows = [series[name] for name in own.results if name in series]
        state = [(row.status, row.fingerprint, row.digest, decided[row.result]) for row in rows]
        stamp = digest(__version__, replace(own, plan_stamp=""), state)
        old = before.get(key, Findings())
        if old.stamp != stamp or not all((out / file).exists() for file in old.files):
            stamps[key] = stamp
    findings: dict[str, Findings | None] = dict.fromkeys(before.keys() - examinations.keys())
    segments: dict[str, list[Cells] | None] = dict.fromkeys(findings)
    written = {
        file
        for key, own in before.items()
        if key in examinations and key not in stamps
        for file in own.files
    }

    def store() -> None:
        SEGMENT_ROWS.write(out, segments)
        FINDINGS.write(out, findings)
        written.update(file for own in findings.values() if own for file in own.files)
        findings.clear()
        segments.clear()

    waiting = [examinations[key] for key in stamps]
    for own, made in pool.map(partial(examine, out), waiting, lambda own: len(own.results)):
        if isinstance(made, Failure):
            cells = {name: {"measuring_problem": f"{made.reason}."} for name in own.results}
            findings[own.key], segments[own.key] = Findings(series=cells), None
        else:
            findings[own.key], segments[own.key] = replace(made[0], stamp=stamps[own.key]), made[1]
        if len(findings) >= _STORED_AT_ONCE:
            store()
    store()
    for file in {file for own in before.values() for file in own.files} - written:
        # It shows what is no longer measured. A bull's-eye has its folder to itself.
        discard((out / file).parent if file.startswith(f"{BULLSEYES}/") else out / file)
    return bool(stamps)
