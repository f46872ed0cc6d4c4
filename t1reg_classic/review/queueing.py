"""The queue: a row for each examination, worst first, with how far its review has come."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .. import batch
from ..batch import QueueRow
from ..decisions import Entry, Standing, history
from ..errors import InputError
from ..io.sources import KEY, read_sources
from .guards import is_inside

_MOST_CHARACTERS = 300


@dataclass(frozen=True)
class Row:
    """An examination, with the verdict, score, reason and picture of its worst series in use.

    Attributes:
        folder: The user's own name for it, which is shown and never stored.
        state: "open", "stale", "done", or "none" where no series has a result.
        slices, judged: How many need a reader's verdict, and how many of those have one.
    """

    key: str
    study: str
    folder: str
    verdict: str | None
    score: float | None
    reason: str
    picture: str | None
    state: str
    slices: int
    judged: int
    rejected: int
    failed: int


class Folders:
    """The user's names for the folders that the results came from, by sources.csv."""

    def __init__(self, out: Path) -> None:
        self._out, self._read_at = out, 0
        self._paths: dict[str, tuple[str, ...]] = {}
        self.update()

    def update(self) -> None:
        file = self._out / KEY
        changed_at = file.stat().st_mtime_ns if file.is_file() and is_inside(self._out, file) else 0
        if changed_at == self._read_at:
            return
        try:
            sources = read_sources(self._out) if changed_at else {}
        except InputError:  # the names are only a convenience
            sources = {}
        # A name that is no valid text must not stop the page.
        texts = {
            name: str(path).encode(errors="replace").decode() for name, path in sources.items()
        }
        paths = {name: tuple(text.split(os.sep)) for name, text in texts.items()}  # noqa: PTH206
        shared = len(_shared([own[:-2] for own in paths.values()]))
        self._paths = {name: own[shared:] for name, own in paths.items()}
        self._read_at = changed_at

    def of(self, results: Iterable[str]) -> str:
        """The folder that holds all of these, below the one that holds the whole cohort."""
        known = [self._paths[name][:-1] for name in results if name in self._paths]
        return "/".join(_shared(known) or known[0]) if known else ""

    def within(self, results: Iterable[str]) -> dict[str, str]:
        """By result, the file or folder whose name sets it apart from the others of these."""
        known = {name: self._paths[name] for name in results if name in self._paths}
        shared = len(_shared([own[:-1] for own in known.values()]))
        names = {name: own[shared] for name, own in known.items()}
        return names if len(set(names.values())) == len(names) else {}


def _shared(paths: Sequence[tuple[str, ...]]) -> Sequence[str]:
    return os.path.commonprefix(paths)  # noqa: RUF071, as these are compared part by part


def queue_rows(out: Path, folders: Folders) -> list[Row]:
    folders.update()
    entries, examinations = defaultdict(list), defaultdict(list)
    for entry in history(out):
        entries[entry.result].append(entry)
    with os.scandir(out) as listing:
        foreign = {e.name for e in listing if e.is_symlink() and not is_inside(out, Path(e.path))}
    for series in batch.queue(out):
        examinations[series.examination].append(series)
    rows = [_row(own, entries, foreign, folders) for own in examinations.values()]

    def urgency(row: Row) -> tuple[object, ...]:
        is_measured = not any(series.problem for series in examinations[row.key])
        return row.state != "stale", is_measured, row.score is None, row.score

    return sorted(rows, key=urgency)


def _row(
    series: Sequence[QueueRow],
    entries: Mapping[str, Sequence[Entry]],
    foreign: set[str],
    folders: Folders,
) -> Row:
    done = [own for own in series if own.status == "done" and own.result not in foreign]
    states = {}
    for own in done:
        standing = Standing.of(entries[own.result], own.digest) if own.result in entries else None
        states[own.result] = [
            standing.state(k) if standing else "open" for k in range(own.n_slices)
        ]
    due = [own for own in done if own.used] or done
    wanted = [state for own in due for state in states[own.result]]
    every = [state for own in states.values() for state in own]
    judged = every.count("accepted") + every.count("rejected")
    state = "open" if "open" in wanted else "done" if done else "none"
    worst = min(due, key=lambda own: own.score or 0, default=None)
    reasons = [own.problem for own in done] + [worst.reason if worst else ""]
    for own in series:
        if own.result not in states:
            reasons.append(
                "A link leads out of this folder." if own.result in foreign else own.reason
            )
    return Row(
        key=series[0].examination,
        study=series[0].study,
        folder=folders.of(own.result for own in series),
        verdict=worst and worst.verdict,
        score=worst and worst.score,
        reason=" ".join(filter(None, dict.fromkeys(reasons)))[:_MOST_CHARACTERS],
        picture=worst and worst.result,
        state="stale" if "stale" in every else state,
        slices=judged + wanted.count("open") + every.count("stale"),
        judged=judged,
        rejected=every.count("rejected"),
        failed=sum(own.status != "skipped" for own in series) - len(done),
    )
