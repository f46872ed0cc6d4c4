"""Dividing a cohort into studies: sets of folders that can be searched without the others.

A series may need files from other folders, such as its phase or its other inversion times, but
never from another DICOM study. So a tree is divided by the headers, whatever its layout.
"""

import os
import pickle
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path

from ..io.discovery.judging import digest as opaque
from ..io.discovery.walk import may_be_dicom, take_inventory, walk
from ..io.formats import images
from .feeding import Failure, Task
from .manifest import Plan
from .memo import Memo, digest, stamp

_TABLES = """
CREATE TABLE parts (id INTEGER PRIMARY KEY, study, path, stamp);
CREATE TABLE keys (key, study, UNIQUE (key, study));
CREATE TABLE plans (study INTEGER PRIMARY KEY, plan);
CREATE INDEX parts_by_study ON parts (study);
CREATE INDEX keys_by_study ON keys (study);
"""


@dataclass(frozen=True)
class Study:
    """Files to search together.

    Attributes:
        parts: Files, and folders without their subfolders.
        stamp: Changes when any of their files does.
        suffix: Ends its results' names, where another study of the manifest has the same UIDs.
    """

    number: int
    parts: tuple[Path, ...]
    stamp: str
    plan: Plan | None
    suffix: str


class Studies:
    """The studies of a run, which wait in a temporary database and not in memory."""

    def __init__(self, scratch: sqlite3.Connection, memo: Memo, out: Path) -> None:
        self._db, self._memo, self._out = scratch, memo, out
        scratch.executescript(_TABLES)

    def survey(self, root: Path, plans: Iterable[Plan] | None) -> Iterator[Task]:
        """Tasks that read the headers of every folder that is new or has changed."""
        if plans is None:
            yield from self._survey([root], None, ())
        for number, plan in enumerate(plans or ()):
            self._db.execute("INSERT INTO plans VALUES (?, ?)", (number, pickle.dumps(plan)))
            yield from self._survey(plan.paths, number, plan.masks)

    def __len__(self) -> int:
        return int(self._db.execute("SELECT count(DISTINCT study) FROM parts").fetchone()[0])

    def __iter__(self) -> Iterator[Study]:
        rows = self._db.execute("SELECT study, path, stamp FROM parts ORDER BY study, id")
        for number, group in groupby(rows, lambda row: row[0]):
            _, paths, stamps = zip(*group, strict=True)
            plan, suffix = self.plan(number), ""
            query = (
                "SELECT 1 FROM keys a JOIN keys b USING (key) WHERE a.study = ? AND b.study != ?"
            )
            if plan and self._db.execute(query, (number, number)).fetchone():
                suffix = "-" + opaque(plan.label or str(plan.paths[0]))
            parts = tuple(Path(os.fsdecode(path)) for path in paths)
            yield Study(number, parts, digest(stamps), plan, suffix)

    def plan(self, number: int) -> Plan | None:
        row = self._db.execute("SELECT plan FROM plans WHERE study = ?", (number,)).fetchone()
        return row and pickle.loads(row[0])

    def _survey(
        self, roots: Sequence[Path], study: int | None, masks: Sequence[Path]
    ) -> Iterator[Task]:
        listed = False
        for path, files in walk(roots, [self._out, *masks]):
            if not files and os.access(path, os.R_OK | os.X_OK):
                continue
            listed, mark = True, stamp(files)
            part = self._add(study, path, mark)
            # A series of image files takes its name from its path.
            real = (path if path.is_dir() else path.parent).resolve()
            named = [digest(str(real / file.name)) for file in files if images.is_image(file)]
            self._link(part, named, study is None)
            if not any(map(may_be_dicom, files)):
                continue
            if (keys := self._memo.get("survey", mark)) is not None:
                self._link(part, keys, study is None)
            else:
                then = partial(self._surveyed, part, mark, study is None)
                yield Task(partial(_study_keys, path), then)
        if not listed and study is not None:  # its search will say why
            self._add(study, roots[0], "")

    def _add(self, study: int | None, path: Path, mark: str) -> int:
        (part,) = self._db.execute("SELECT coalesce(max(id), 0) + 1 FROM parts").fetchone()
        row = (part, part if study is None else study, os.fsencode(path), mark)
        self._db.execute("INSERT INTO parts (id, study, path, stamp) VALUES (?, ?, ?, ?)", row)
        return int(part)

    def _surveyed(self, part: int, mark: str, merge: bool, keys: list[str] | Failure) -> None:
        if not isinstance(keys, Failure):  # the search of that folder will fail too, and say so
            self._memo.put("survey", mark, keys)
            self._link(part, keys, merge)

    def _link(self, part: int, keys: Sequence[str], merge: bool) -> None:
        """Note the keys of a part's study. With `merge`, studies that share one become one."""
        run = self._db.execute
        (study,) = run("SELECT study FROM parts WHERE id = ?", (part,)).fetchone()
        for key in keys:
            other = run("SELECT study FROM keys WHERE key = ?", (key,)).fetchone()
            if merge and other and other[0] != study:
                study, merged = sorted((study, other[0]))
                for table in ("parts", "keys"):
                    run(f"UPDATE OR REPLACE {table} SET study = ? WHERE study = ?", (study, merged))
            run("INSERT OR IGNORE INTO keys VALUES (?, ?)", (key, study))


def _study_keys(path: Path) -> list[str]:
    frames = take_inventory([path], (), None, timed=False, recursive=False).frames
    return sorted(map(digest, {frame.study for frame in frames if frame.dicom}))
