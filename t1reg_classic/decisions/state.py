"""Which of a result's decisions are in force."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

from ..contours import Heart, Level
from .journal import Entry
from .kinds import (
    Accept,
    Comment,
    Contours,
    Decision,
    ExcludeFrame,
    ExcludeSegment,
    FreeRegion,
    Pair,
    Reject,
    SetLevel,
    Subject,
    Undo,
    Withdraw,
    slice_of,
)

State = Literal["open", "accepted", "rejected", "stale"]

# The sixths of the wall, from the anterior one, that lie above each apical segment.
_SIXTHS = {13: {0}, 14: {1, 2}, 15: {3}, 16: {4, 5}}
_SEGMENTS = {"basal": range(1, 7), "mid": range(7, 13), "apical": range(13, 17)}


@dataclass(frozen=True)
class Standing:
    """The decisions on one result.

    Attributes:
        entries: Those in force, one for each subject, oldest first.
        stale: Those made on another map, which are not applied and that nobody has settled since.
            They come into force again if that map does.
        stamp: Grows with each decision on the result.
    """

    entries: tuple[Entry, ...] = ()
    stale: tuple[Entry, ...] = ()
    stamp: int = 0

    @classmethod
    def of(cls, history: Sequence[Entry], digest: str) -> Self:
        """From a result's entries, oldest first, and the digest of the map that it has now."""
        held: dict[Subject, Entry] = {}
        stale: dict[Subject, Entry] = {}
        for entry, decision in not_undone(history):
            subject = decision.subject
            stale.pop(subject, None)
            here = entry.map == digest or subject[0] == "comment"
            if here:
                held.pop(subject, None)
            if not isinstance(decision, Withdraw):
                (held if here else stale)[subject] = entry
        return cls(tuple(held.values()), tuple(stale.values()), history[-1].id if history else 0)

    def state(self, slice_index: int) -> State:
        """`stale` lasts until the stale decisions are settled, or the slice is judged afresh."""
        judged = [e for e in self.on(slice_index) if isinstance(e.decision, Accept | Reject)]
        since = judged[0].id if judged else 0
        if any(e.id > since and slice_of(e.decision) in (slice_index, None) for e in self.stale):
            return "stale"
        if not judged:
            return "open"
        return "accepted" if isinstance(judged[0].decision, Accept) else "rejected"

    def on(self, slice_index: int) -> list[Entry]:
        """The entries in force on a slice, with those on its whole series."""
        return [e for e in self.entries if slice_of(e.decision) in (slice_index, None)]

    @property
    def accepted(self) -> set[int]:
        return {decision.slice_index for decision in self._all(Accept)}

    @property
    def rejected(self) -> dict[int, str]:
        """The reasons, by slice."""
        return {decision.slice_index: decision.reason for decision in self._all(Reject)}

    @property
    def excluded_frames(self) -> dict[int, str]:
        """The reasons, by frame."""
        return {decision.frame: decision.reason for decision in self._all(ExcludeFrame)}

    def excluded_segments(self, slice_index: int, level: Level) -> dict[int, str]:
        """The reasons, by AHA number. An exclusion stays with its part of the wall at any level."""
        return {n: own.reason for n, own in self.segment_exclusions(slice_index, level).items()}

    def segment_exclusions(self, slice_index: int, level: Level) -> dict[int, ExcludeSegment]:
        return {
            segment: decision
            for decision in self._all(ExcludeSegment)
            for segment in _SEGMENTS[level]
            if decision.slice_index == slice_index and _sixths(segment) & _sixths(decision.segment)
        }

    @property
    def hearts(self) -> dict[int, Heart | None]:
        """Only those that a reader drew, moved or removed, by slice."""
        return {decision.slice_index: decision.heart for decision in self._all(Contours)}

    @property
    def levels(self) -> dict[int, Level]:
        return {decision.slice_index: decision.level for decision in self._all(SetLevel)}

    @property
    def pairs(self) -> dict[int, str | None]:
        return {decision.slice_index: decision.post for decision in self._all(Pair)}

    @property
    def regions(self) -> list[FreeRegion]:
        return self._all(FreeRegion)

    @property
    def comments(self) -> dict[int, str]:
        return {own.slice_index: own.text for own in self._all(Comment) if own.text}

    def _all[Kind](self, kind: type[Kind]) -> list[Kind]:
        return [entry.decision for entry in self.entries if isinstance(entry.decision, kind)]


def not_undone(history: Sequence[Entry]) -> list[tuple[Entry, Decision]]:
    undone = {entry.decision.entry for entry in history if isinstance(entry.decision, Undo)}
    return [
        (entry, entry.decision)
        for entry in history
        if entry.id not in undone and not isinstance(entry.decision, Undo)
    ]


def _sixths(segment: int) -> set[int]:
    return _SIXTHS.get(segment, {(segment - 1) % 6})
