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
    return Standing.of(journal.history(out_of(result), result.name), result.meta.map_digest)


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
            history = journal.read(connection, result.name)
            now = Standing.of(history, result.meta.map_digest)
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
    if not (wanted or journal.history(out_of(result), result.name)):
        return []
    with journal.writing(out_of(result)) as connection:
        changes: list[Decision | Undo] = []
        for entry, said in not_undone(journal.read(connection, result.name)):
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
    by_name = {result.name: result for result in map(opened, results)}
    reader = journal.reader_name(reader)
    with journal.writing(out_of(next(iter(by_name.values())))) as connection:
        history = [entry for name in by_name for entry in journal.read(connection, name)]
        own = [entry for entry, _ in not_undone(history) if entry.reader == reader]
        last = max((entry.action for entry in own), default=0)
        step = [entry for entry in own if entry.action == last]
        _append(connection, [(by_name[entry.result], Undo(entry.id)) for entry in step], reader)
        return step


def opened(result: Source) -> Result:
    return result if isinstance(result, Result) else open_result(result)


def out_of(result: Result) -> Path:
    return Path(os.path.abspath(result.folder)).parent  # noqa: PTH100, as a link stays in its OUT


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
    rows = [(result.name, result.meta.map_digest, decision) for result, decision in decisions]
    entries = journal.append(connection, rows, reader)
    # Frames that can each be spared may be too many together. An error rolls the entries back.
    for result in {result for result, own in decisions if isinstance(own, ExcludeFrame | Undo)}:
        after = Standing.of(journal.read(connection, result.name), result.meta.map_digest)
        if after.excluded_frames:
            fitting.check(result.corrected, fit_options(result, after))
    return entries
