"""Measuring again only the slices that an edit has changed."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from ..analysis.ecv import Alignments, Ecv, SyntheticHaematocrit, ecv
from ..analysis.segments import Exclusions, Table, segments
from ..heart.outline import Outline
from ..io.results import Result


class Recent[Value]:
    """The values that this answer or the last one has used. Older ones are forgotten."""

    def __init__(self) -> None:
        self._now: dict[Hashable, Value] = {}
        self._before: dict[Hashable, Value] = {}

    def turn_page(self) -> None:
        self._before, self._now = self._now, {}

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        if key not in self._now:
            self._now[key] = self._before[key] if key in self._before else make()
        return self._now[key]

    def values(self) -> list[Value]:
        return [*self._before.values(), *self._now.values()]


class Measurer(Recent[Any]):
    """`segments` and `ecv`, for results that stay the same objects while they are unchanged."""

    def t1_of(
        self, result: Result, outline: Outline, *, exclude: Exclusions | None = None
    ) -> Table:
        key = result, _fields(outline), _frozen(exclude)
        return self.get(key, lambda: segments(result, outline, exclude=exclude))

    def ecv_of(
        self,
        native: Result,
        post: Result,
        outlines: Sequence[Outline],
        haematocrit: float | SyntheticHaematocrit,
        *,
        exclude: Exclusions | None = None,
    ) -> Ecv:
        # The alignment does not depend on the contours, nor on the native fit.
        alignments: Alignments = self.get((native.corrected, post.maps), dict)
        return self.get(
            (native, post, tuple(map(_fields, outlines)), haematocrit, _frozen(exclude)),
            lambda: ecv(
                native, post, outlines, haematocrit, exclude=exclude, alignments=alignments
            ),
        )


def _fields(outline: Outline) -> Hashable:
    values = vars(outline).values()
    return tuple(own.tobytes() if isinstance(own, np.ndarray) else own for own in values)


def _frozen(exclude: Exclusions | None) -> Hashable:
    return frozenset(
        (index, None if own is None else frozenset(own)) for index, own in (exclude or {}).items()
    )
