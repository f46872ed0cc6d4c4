"""Making, declaring and undoing decisions."""

import os
import sqlite3
from collections.abc import Iterable, Sequence
from pathlib import Path

from .. import fitting
from ..errors import InputError
from ..io.results import Result, open_result
from . import journal
from .checks import as_stored, check, fit_options
from .journal import Entry
from .kinds import Decision, ExcludeFrame, Undo
from .state import Standing, not_undone

Source = Result | Path | str


class Overtaken(InputError):
    """Someone else has meanwhile decided on the same subject."""


def standing(result: Source) -> Standing:
    """The decisions on a result, from the folder that holds it. It reads no image."""
    result = opened(result)
    with journal.reading(out_of(result)) as connection:
        return _standing(connection, result) if connection else Standing()


def decide(result: Source, *decisions: Decision, reader: str | None = None) -> list[Entry]:
    """Store decisions on a result, all or none, and return their entries.

    One that is in force already adds nothing, so a script may be run again.

    Args:
        reader: Who decides; by default, the user's login name.
    """
    result = opened(result)
    return decide_together([(result, decision) for decision in decisions], reader=reader)


def decide_together(
    decisions: Sequence[tuple[Result, Decision]],
    *,
    reader: str | None = None,
    seen: int | None = None,
) -> list[Entry]:
    """The same, on several results of one folder, as one step to undo.

    Args:
        seen: The id of the last entry that the reader knows of.

    Raises:
        Overtaken: A later entry than `seen` settles one of these subjects.
    """
    if not decisions:
        return []
    decisions = _checked(decisions)
    with journal.writing(out_of(decisions[0][0])) as connection:
        new = []
        for result, decision in decisions:
            now = _standing(connection, result)
            rivals = [e for e in now.entries if _settles(e, decision)]
            if rivals and rivals[0].decision == decision and not now.stale:
                continue
            if seen is not None and rivals and rivals[0].id > seen:
                raise Overtaken(f"{rivals[0].reader} has meanwhile changed this in another window")
            new.append((result, decision))
        return _append(connection, new, journal.reader_name(reader))


def declare(result: Source, decisions: Iterable[Decision], reader: str = "manifest") -> list[Entry]:
    """Make these the whole of what `reader` says about a result, as a manifest does at each run.

    Only changes are stored: what is no longer listed is undone, and what is still listed does not
    overrule a decision that someone else has made since.
    """
    result = opened(result)
    wanted = {own.subject: own for _, own in _checked([(result, own) for own in decisions])}
    if not (wanted or standing(result).stamp):
        return []
    with journal.writing(out_of(result)) as connection:
        changes: list[Decision | Undo] = []
        for entry, said in not_undone(_history(connection, result)):
            if entry.reader != reader:
                continue
            if entry.map == result.meta.map_digest and wanted.get(said.subject) == said:
                del wanted[said.subject]
            else:
                changes.append(Undo(entry.id))
        changes += wanted.values()
        return _append(connection, [(result, change) for change in changes], reader)


def undo(*results: Source, reader: str | None = None) -> list[Entry]:
    """Take back the reader's last step on any of these results, and return its entries."""
    opened_results, reader = list(map(opened, results)), journal.reader_name(reader)
    with journal.writing(out_of(opened_results[0])) as connection:
        own = [
            (result, entry)
            for result in opened_results
            for entry, _ in not_undone(_history(connection, result))
            if entry.reader == reader
        ]
        last = max((entry.action for _, entry in own), default=0)
        step = [(result, entry) for result, entry in own if entry.action == last]
        _append(connection, [(result, Undo(entry.id)) for result, entry in step], reader)
        return [entry for _, entry in step]


def opened(result: Source) -> Result:
    return result if isinstance(result, Result) else open_result(result)


def out_of(result: Result) -> Path:
    return _folder(result).parent


def _folder(result: Result) -> Path:
    return Path(os.path.abspath(result.folder))  # noqa: PTH100, as a link stays in its OUT


def _history(connection: sqlite3.Connection, result: Result) -> list[Entry]:
    return journal.history_of(connection, _folder(result), result.meta.map_digest)


def _standing(connection: sqlite3.Connection, result: Result) -> Standing:
    return Standing.of(_history(connection, result), result.meta.map_digest)


def _checked(decisions: Sequence[tuple[Result, Decision]]) -> list[tuple[Result, Decision]]:
    checked = [(result, as_stored(decision)) for result, decision in decisions]
    for result, decision in checked:
        check(result, decision, out_of(result))
    for result in {result for result, _ in checked}:
        if open_result(result.folder).meta.map_digest != result.meta.map_digest:
            raise InputError(f"{result.name} is stored with another map than this; open it again")
    return checked


def _settles(entry: Entry, decision: Decision) -> bool:
    return not isinstance(entry.decision, Undo) and entry.decision.subject == decision.subject


def _append(
    connection: sqlite3.Connection, decisions: Sequence[tuple[Result, Decision | Undo]], reader: str
) -> list[Entry]:
    rows = [
        (_folder(result).name, result.meta.map_digest, decision) for result, decision in decisions
    ]
    entries = journal.append(connection, rows, reader)
    # Frames that can each be spared may be too many together. An error rolls the entries back.
    for result in {result for result, own in decisions if isinstance(own, ExcludeFrame | Undo)}:
        after = _standing(connection, result)
        if after.excluded_frames:
            fitting.check(result.corrected, fit_options(result, after))
    return entries
