"""Knowing a series again, wherever it has moved, and the examination that it belongs to."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from .. import pipeline
from ..errors import InputError
from ..io.results import is_result, open_result
from ..io.sources import read_sources, record_rows
from .manifest import Plan
from .rows import EXAMINATIONS, SERIES, Drawn, Examination, Member, SeriesRow
from .searching import Located, place_of
from .store import digest

WAITING = "the run stopped before this series; run it again"
_TAILS = (4, 3, 2, 1)


class Catalogue:
    """A cohort's series and examinations during a run. `save` stores what has changed."""

    def __init__(self, out: Path, roots: Sequence[Path]) -> None:
        """`roots` are the input, and then the paths that it lists."""
        self.out, self._roots, self._input = out, set(roots), place_of(roots[0], out)
        self.rows, self.examinations = SERIES.read(out), EXAMINATIONS.read(out)
        self.sources = read_sources(out)
        self.seen: set[str] = set()
        self._homes = {name: key for key, own in self.examinations.items() for name in own.results}
        self._labelled = {own.label: key for key, own in self.examinations.items() if own.label}
        self._taken: set[str] = set()
        self._index: dict[object, list[str]] = {}
        self._changed: set[str] = set()
        self._moved: dict[str, tuple[Path | None, int] | None] = {}
        self._regrouped: set[str] = set()

    def start(self) -> None:
        """Begin a pass over the input, in which each row and examination is given out once."""
        self.seen, self._taken, self._index = set(), set(), self._indexed()

    def put(self, row: SeriesRow) -> None:
        if self.rows.get(row.result) != row:
            self.rows[row.result] = row
            self._changed.add(row.result)

    def put_examination(self, examination: Examination) -> None:
        if self.examinations.get(examination.key) != examination:
            self.examinations[examination.key] = examination
            self._regrouped.add(examination.key)

    def is_finished(self, name: str, content: str, job: str) -> bool:
        """Whether this content has a whole result that stands for these options."""
        row = self.rows.get(name)
        if row is None or row.content != content or row.refusal:
            return False
        with suppress(InputError, OSError):
            if row.job == job and row.status == "done":
                return open_result(self.out / name).is_whole()
        return row.status == "skipped"

    def enter(self, located: Located) -> Member:
        """Give it the row that it had in an earlier run, or else one with a name of its own."""
        new = located.row
        name = next((name for name in self._matches(located) if name not in self.seen), None)
        if name is None:
            spare = (f"{new.result}-{digest(new.content, new.place, n)[:6]}" for n in count())
            name = new.result
            while name in self.rows or os.path.lexists(self.out / name):
                name = next(spare)
        old = self.rows.get(name)
        if old and old.status == "done":
            job = old.job if old.content == new.content else ""
            self.put(
                replace(old, found_as=new.found_as, content=new.content, place=new.place, job=job)
            )
        else:
            self.put(replace(new, result=name, input=self._input, reason=new.reason or WAITING))
        if name not in self.sources or self.sources[name] != located.source:
            self._moved[name] = located.source, located.n_files
        self.seen.add(name)
        return replace(located.member, result=name)

    def join_visit(self, members: Sequence[Member]) -> list[Examination]:
        """The examinations of series that were found as one. What a manifest joined stays so."""
        homes = {m.result: self.examinations.get(self._homes.get(m.result, "")) for m in members}
        listed = {home.key for home in homes.values() if home and home.is_listed}
        if len(listed) == 1:
            self._move([name for name, home in homes.items() if home is None], min(listed))
        if free := [m for m in members if not self._is_listed(m.result)]:
            keys = [self._homes.get(member.result) for member in free]
            key = next((key for key in keys if key and key not in self._taken), None)
            self._settle(free, key or self._new_key(free[0].visit[:10]))
        return [self.examinations[key] for key in {self._homes[m.result] for m in members}]

    def join_plan(self, members: Sequence[Member], plan: Plan) -> Examination:
        """A label joins only the series that were listed together, since others may use it too."""
        names, key = {member.result for member in members}, None
        if not any(member.is_series for member in members):
            key = self._labelled.get(plan.label)
        for home in filter(None, map(self._homes.get, sorted(names))):
            old = self.examinations[home]
            is_same = old.is_listed and (old.label == plan.label or not plan.label)
            if home not in self._taken and (is_same or names.issuperset(old.results)):
                key = key or home
        examination = self._settle(members, key or self._new_key(members[0].visit[:10]))
        return replace(examination, label=plan.label or examination.label, is_listed=True)

    def prune(self, labels: Sequence[str]) -> None:
        """Drop the rows with no result that this run would have met if they were still true."""
        listed = set(labels) - {""}
        for name, row in list(self.rows.items()):
            if name in self.seen or row.status == "done":
                continue
            home, source = self.examinations.get(self._homes.get(name, "")), self.sources.get(name)
            is_listed = home and home.label in listed
            # A tree says nothing of a manifest's path that led nowhere.
            is_passed = (
                source
                and self._is_input(source)
                and not (home and home.is_listed and name.startswith("study-"))
            )
            if row.input == self._input or is_listed or is_passed:
                self._move([name], None)
                del self.rows[name]
                self._changed.add(name)
                self._moved[name] = None

    def save(self) -> None:
        record_rows(self.out, self._moved)
        groups = {key: self.examinations[key] for key in self._regrouped}
        EXAMINATIONS.write(
            self.out, {key: own if own.results else None for key, own in groups.items()}
        )
        SERIES.write(self.out, {name: self.rows.get(name) for name in self._changed})
        self.sources |= {name: own[0] for name, own in self._moved.items() if own and own[0]}
        self._changed, self._moved, self._regrouped = set(), {}, set()

    def _indexed(self) -> dict[object, list[str]]:
        """The rows of earlier runs by content, by place, by source and by the end of its path."""
        index = defaultdict(list)
        for name, row in self.rows.items():
            keys: list[object] = [row.content, row.place]
            if source := self.sources.get(name):
                keys += [source, *(source.parts[-n:] for n in _TAILS)]
            for key in set(keys) - {""}:
                index[key].append(name)
        return dict(index)

    def _matches(self, located: Located) -> Iterator[str]:
        """The rows that it may have had, the surest first."""
        new, source, index = located.row, located.source, self._index
        here = [*index.get(new.place, ()), *(index.get(source, ()) if located.found else ())]
        yield from (name for name in here if self.rows[name].content == new.content)
        for name in index.get(new.content, ()):
            old = self.sources.get(name)
            if name in self.seen or not (old and source and os.path.lexists(old)):
                yield name
            elif old.parts[-2:] == source.parts[-2:] and not self._is_input(old):
                yield name  # the data were copied, and not moved
        # Changed files. DICOM names tell the same scan from another in a folder that is used again.
        for name in here:
            row = self.rows[name]
            if row.status != "done" or new.found_as in {row.found_as, name}:
                yield name
        if located.found is None:
            return
        gone = (
            name
            for n in _TAILS
            for name in index.get(source.parts[-n:] if source else None, ())[:8]
            if not os.path.lexists(self.sources[name])
        )
        old = self.sources.get(new.result)
        is_left = new.result in self.rows and not (
            old and os.path.lexists(old) and self._is_input(old)
        )
        doubtful = [
            name for name in [*here, *[new.result] * is_left, *gone] if name not in self.seen
        ]
        with suppress(InputError, OSError):
            series = None
            for name in dict.fromkeys(doubtful):
                if is_result(self.out / name):
                    series = series or located.found.load()
                    if pipeline.made_from(open_result(self.out / name), series):
                        yield name
        if not located.member.is_dicom:
            yield from here

    def _is_input(self, path: Path) -> bool:
        return not self._roots.isdisjoint([path, *path.parents])

    def _is_listed(self, name: str) -> bool:
        return name in self._homes and self.examinations[self._homes[name]].is_listed

    def _new_key(self, visit: str) -> str:
        spare, key = (f"study-{digest(visit, n)[:10]}" for n in count()), f"study-{visit}"
        while key in self.examinations:
            key = next(spare)
        return key

    def _settle(self, members: Sequence[Member], key: str) -> Examination:
        self._taken.add(key)
        self.examinations.setdefault(key, Examination(key, ()))
        self._move([member.result for member in members], key)
        return self.examinations[key]

    def _move(self, names: Sequence[str], key: str | None) -> None:
        for name in names:
            if self._homes.get(name) == key:
                continue
            drawn: tuple[Drawn, ...] = ()
            if home := self._homes.pop(name, None):
                old = self.examinations[home]
                drawn = tuple(own for own in old.drawn if own.result == name)
                rest = tuple(other for other in old.results if other != name)
                kept = tuple(own for own in old.drawn if own.result != name)
                self.put_examination(replace(old, results=rest, drawn=kept))
            if key:
                self._homes[name], new = key, self.examinations[key]
                results = tuple(sorted([*new.results, name]))
                self.put_examination(replace(new, results=results, drawn=new.drawn + drawn))
