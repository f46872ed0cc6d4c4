"""A result as its readers left it."""

from dataclasses import dataclass, replace

from .. import fitting
from ..analysis.quality import assess
from ..analysis.segments import Table, of_regions
from ..contours import Heart, enclosed
from ..heart.aha import Region
from ..io.results import Result
from ..registration.methods import needs_remeasuring
from .checks import fit_options
from .deciding import Source, opened, standing
from .state import Standing


@dataclass(frozen=True, eq=False)
class Reviewed:
    """A result with and without its decisions. Nothing in its folder is changed.

    Attributes:
        automatic: As it is stored.
        result: Fitted without the excluded frames, with the readers' contours and levels, and
            judged again. It is `automatic` itself where none of those differ.
        standing: The decisions, with the slices and segments that a table must leave out.
    """

    automatic: Result
    result: Result
    standing: Standing

    def free_regions(self) -> Table:
        """T1 in each free region of the slices that are not rejected."""
        by_slice: dict[int, list[Region]] = {}
        for own in self.standing.regions:
            if self.result.has_maps and own.slice_index not in self.standing.rejected:
                pixels = enclosed(own.contour, self.result.geometry.shape)
                by_slice.setdefault(own.slice_index, []).append(Region(own.name, pixels))
        tables = (of_regions(self.result, index, own) for index, own in sorted(by_slice.items()))
        return sum(tables, Table())


def reviewed(result: Source, earlier: Reviewed | None = None) -> Reviewed:
    """Apply the decisions that are stored beside an automatic result.

    Args:
        earlier: An earlier answer for this same `Result`, whose fit and verdict are used again
            where the decisions since leave them as they were.
    """
    automatic = opened(result)
    now = standing(automatic)
    options, hearts = fit_options(automatic, now), _hearts(automatic, now)
    answers = [automatic, *([earlier.result] if earlier and earlier.automatic is automatic else [])]
    same_fit = [own for own in answers if own.meta.fit == options]
    for own in same_fit:
        if own.hearts == hearts:
            return Reviewed(automatic, own, now)
    maps = None
    if automatic.has_maps:
        maps = same_fit[0].maps if same_fit else fitting.fit(automatic.corrected, options)
    known = {
        index: own.meta.quality.slices[index]
        for own in same_fit
        for index, heart in enumerate(hearts)
        if own.hearts[index] == heart
    }
    quality = assess(
        automatic.corrected,
        automatic.motion,
        maps,
        hearts,
        options=options,
        remeasure=needs_remeasuring(automatic.meta.motion.method),
        known=known,
        try_refit=False,  # a reader tries one by excluding the frame
    )
    changed = automatic.with_changes(maps=maps, hearts=hearts, quality=quality, fit=options)
    return Reviewed(automatic, changed, now)


def _hearts(automatic: Result, now: Standing) -> tuple[Heart | None, ...]:
    hearts = []
    for index, found in enumerate(automatic.hearts):
        heart = now.hearts.get(index, found)
        if heart and index in now.hearts:  # the doubt was the network's
            heart = replace(heart, contour_doubt_mm=0.0, swap_chance=0.0)
        if heart and index in now.levels:
            heart = replace(heart, level=now.levels[index])
        hearts.append(heart)
    return tuple(hearts)
