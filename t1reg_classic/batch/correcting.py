"""Giving each series of a run its row, its examination and its result."""

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from .. import pipeline
from ..analysis.ecv import SyntheticHaematocrit
from ..io import Found
from .catalogue import Catalogue
from .manifest import Plan
from .placing import Listing, place_plan
from .pools import Failure, Pool
from .rows import Examination, Member, SeriesRow
from .searching import Job, placeholder, search
from .store import Stored, digest
from .studies import Study

log = logging.getLogger(__name__)

_SEARCHES = Stored("searches", list[Member])
_SEVERAL = (
    "the study holds several examinations, so its label, masks and haematocrit could belong to "
    "either; give each a path and a study of its own"
)


@dataclass(eq=False)
class Run:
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
            for home in catalogue.join_visit(own):
                # A manifest's masks keep the labels that they were given with.
                outline = (home.outline if home.is_listed else {}) | self.outline
                synthetic = self.synthetic or home.synthetic
                catalogue.put_examination(replace(home, outline=outline, synthetic=synthetic))

    def _apply(self, plan: Plan, examination: Examination, members: Sequence[Member]) -> None:
        if any(member.is_series for member in members):  # else its data are away, and it stays
            problems = [
                *plan.problems,
                *[f"the manifest, line {plan.line}: {_SEVERAL}"] * _are_several(members),
            ]
            examination = replace(
                examination,
                haematocrit=plan.haematocrit if plan.has_haematocrit else examination.haematocrit,
                synthetic=self.synthetic or examination.synthetic,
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


def _with_path(message: str, path: Path | None) -> str:
    return message if path is None or str(path.parent) in message else f"{path}: {message}"
