"""An examination's slices: their contrast and level, the best of repeats, and their partners."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..analysis.contrast import Contrast, contrasts, delay_s, may_follow
from ..analysis.ecv import Ecv
from ..analysis.pairing import facing_slice
from ..analysis.segments import Table
from ..contours import BLOOD, MYOCARDIUM, Level
from ..decisions import Reviewed
from ..errors import InputError
from ..heart.levels import Place, Section, arrange
from ..heart.outline import Outline
from ..io.results import Result
from ..scheme import Scheme
from ..verdict import Verdict
from .rows import Drawn, Examination

NO_HEART = "no short-axis heart was found"
ELSEWHERE = "it lies outside the examination's short-axis stack"
LONG_AXIS = "it is a long-axis view"
REPEAT = "another scan of the same slice was used"
# Ours. Post-contrast scans further apart than this are other time points, and not repeats.
_REPEAT_S = 300


@dataclass(eq=False)
class Slice:
    """One slice of a result, which the steps of measuring fill in.

    Attributes:
        outline: What to measure; None where there is neither a heart nor a mask.
        order: Its place from the base, which scans of the same slice share.
        why_not: Why it is not in patients.csv; empty if it is.
        candidates: For a native slice, the post-contrast ones in the same place.
        ecv: Of its whole result with its partner's, so perhaps of other slices too.
    """

    scan: Reviewed
    index: int
    drawn: Drawn
    outline: Outline | None = None
    contrast: Contrast = ""
    level: Level | None = None
    order: int | None = None
    why_not: str = ""
    candidates: list[Slice] = field(default_factory=list)
    partner: Slice | None = None
    table: Table = field(default_factory=Table)
    ecv: Ecv | None = None
    problem: str = ""
    notes: list[str] = field(default_factory=list)

    @property
    def result(self) -> Result:
        return self.scan.result

    @property
    def name(self) -> str:
        return self.result.folder.name

    @property
    def is_rejected(self) -> bool:
        return self.index in self.scan.standing.rejected

    @property
    def is_accepted(self) -> bool:
        return self.index in self.scan.standing.accepted

    @property
    def has_failed(self) -> bool:
        return self.result.meta.quality.slices[self.index].verdict == Verdict.FAIL

    @property
    def contours(self) -> str:
        if self.outline is None:
            return ""
        if self.index in self.scan.standing.hearts:
            return "reader"
        return "automatic" if self.outline.mask is None and not self.drawn.points else "mask"

    @property
    def excluded(self) -> dict[int, str]:
        """The reader's reasons, by AHA segment."""
        return self.scan.standing.excluded_segments(self.index, self.level) if self.level else {}

    @property
    def is_label_map(self) -> bool:
        """Whether it has a mask of any regions: one with no points, and no ring as its wall."""
        if self.outline is None or not isinstance(self.outline.mask, np.ndarray):
            return False
        from scipy.ndimage import binary_fill_holes

        wall = self.outline.mask[:, :, self.index] == self.outline.wall_label
        return not (self.drawn.points or (binary_fill_holes(wall) & ~wall).any())

    def labels(self) -> NDArray[Any]:
        """The (X, Y) ventricle as drawn or else as found, with our own label numbers."""
        given, heart = self.outline, self.result.hearts[self.index]
        if given and isinstance(given.mask, np.ndarray) and not (heart and self.is_label_map):
            mask = given.mask[:, :, self.index]
            return BLOOD * (mask == given.blood_label) + MYOCARDIUM * (mask == given.wall_label)
        shape = self.result.geometry.shape[:2]
        return heart.labels(shape) if heart else np.zeros(shape, np.uint8)


def slices_of(examination: Examination, scans: Sequence[Reviewed]) -> list[Slice]:
    """Every slice of these results, with its outline, contrast, place and level."""
    drawn = {(own.result, own.slice_index): own for own in examination.drawn}
    by_scan = [
        [
            Slice(scan, index, drawn.get((name, index), Drawn(name, index)))
            for index in range(len(scan.result.hearts))
        ]
        for scan, name in ((scan, scan.result.folder.name) for scan in scans)
    ]
    slices = [one for own in by_scan for one in own]
    for one in slices:
        one.outline = _outline(one, examination.outline)
    labels = {one: one.labels() for one in slices}
    # Label 1 of a phantom or a kidney is no blood.
    is_heart = {one: bool(one.result.hearts[one.index]) or not one.is_label_map for one in slices}
    stacks = [np.dstack([labels[one] * is_heart[one] for one in own]) for own in by_scan]
    for own, contrast in zip(by_scan, contrasts([s.result for s in scans], stacks), strict=True):
        for one in own:
            one.contrast = contrast
    _give_levels(labels, examination.is_listed)
    return slices


def _give_levels(labels: Mapping[Slice, NDArray[Any]], is_listed: bool) -> None:
    slices, sections = list(labels), {}
    for one in slices:
        ventricle = (labels[one] == BLOOD) | (labels[one] == MYOCARDIUM)
        if one.outline and ventricle.any():
            heart = one.result.hearts[one.index]
            one.level = heart.level if heart else "mid"
            sections[one] = Section.of(ventricle, one.result.geometry, one.index, one.level)
        else:
            one.why_not = NO_HEART if one.result.has_maps else "it has no T1 map"
    surest = sorted(sections, key=_doubt_mm)  # of two stacks as large, `arrange` takes the first
    places: dict[Slice, Place | None] = dict.fromkeys(surest)
    # Only a manifest can vouch for scans of one contrast that were not planned as one stack.
    for contrast in () if is_listed else ("native", "post"):
        own = [one for one in surest if one.contrast == contrast]
        found = arrange([sections[one] for one in own], one_patient=False)
        outside = {one for one, place in zip(own, found, strict=True) if not place}
        surest = [one for one in surest if one not in outside]
    is_sure = is_listed or all(one.result.meta.acquisition.examination for one in slices)
    places |= zip(surest, arrange([sections[s] for s in surest], one_patient=is_sure), strict=True)
    stack = [sections[one] for one, place in places.items() if place]
    for one, place in places.items():
        if place:
            one.order, one.level = place
        elif one.contours == "automatic" and sections[one].crosses(stack[0]):
            one.outline, one.level, one.why_not = None, None, LONG_AXIS
        else:
            one.why_not = ELSEWHERE
    # A level that the user gave holds for every scan of that place; a reader has the last word.
    for given in (lambda one: one.drawn.level, lambda one: one.scan.standing.levels.get(one.index)):
        by_place: dict[int | None, Level | None] = {
            one.order: given(one) for one in slices if given(one) and one.order is not None
        }
        for one in slices:
            one.level = given(one) or by_place.get(one.order) or one.level


def choose(slices: Sequence[Slice]) -> None:
    """Pair the measured slices, and say of each that is not to be used, why."""
    natives = [one for one in slices if one.contrast == "native"]
    for one in slices:
        if one.is_rejected:
            one.why_not = one.scan.standing.rejected[one.index]
        elif one.problem:
            one.why_not = "it could not be measured"
        elif not (one.why_not or one.contrast):
            one.why_not = "neither its blood nor its headers tell whether it is native"
    posts = [one for one in slices if one.contrast == "post" and not one.is_rejected]
    for post in posts:
        if natives and not any(may_follow(post.result, one.result) for one in natives):
            post.why_not = (
                post.why_not or "it was not acquired in the four hours after a native scan"
            )

    repeats = defaultdict(list)
    for one in slices:
        if not one.why_not:
            repeats[one.contrast, one.order, one.level, _scheme(one)].append(one)
    for own in repeats.values():
        best = _best(own)
        for one in own:
            one.why_not = "" if one is best else REPEAT
    for one in natives:
        one.candidates = [post for post in posts if _faces(one, post)]
        if one.outline and not one.is_rejected and (not one.why_not or one.contours == "mask"):
            _pair(one, posts)
    # Schemes read T1 differently, so a patient's row takes one for each contrast.
    chosen = Scheme.NONE
    for contrast in ("native", "post"):
        used = [one for one in slices if one.contrast == contrast and not one.why_not]
        counts = Counter(map(_scheme, used))
        chosen = chosen if chosen in counts else max(Scheme, key=counts.__getitem__)
        for one in used:
            one.why_not = "" if _scheme(one) is chosen else "scans of another scheme were used"


def _outline(one: Slice, fields: dict[str, Any]) -> Outline | None:
    """A reader's contours win over the manifest's mask, and that over the contours found."""
    drawn, heart, shape = one.drawn, one.result.hearts[one.index], one.result.geometry.shape
    outline = Outline(slice_index=one.index, **fields)
    if not one.result.has_maps:
        return None
    if one.index in one.scan.standing.hearts:
        return outline if heart else None
    if drawn.points:
        outline = replace(outline, rv_anterior=drawn.points[0], rv_inferior=drawn.points[1])
    if drawn.labels is None:
        return outline if heart else None
    labels = np.frombuffer(zlib.decompress(drawn.labels), "<i4")
    if labels.size != shape[0] * shape[1]:
        raise InputError(f"{one.name} has another size than its mask; run the manifest again")
    mask = np.zeros(shape, np.int32)
    mask[:, :, one.index] = labels.reshape(shape[:2])
    return replace(outline, mask=mask)


def _pair(native: Slice, posts: Sequence[Slice]) -> None:
    decided = native.scan.standing.pairs
    named = [decided[native.index]] if native.index in decided else native.drawn.posts
    if named:
        # One that lies elsewhere is still handed to `ecv`, which says what is wrong with it.
        fitting = [post for post in native.candidates if post.name in named]
        fitting = fitting or [post for post in posts if post.name in named][:1]
    else:
        fitting = [
            post
            for post in native.candidates
            if _scheme(post) is _scheme(native) and may_follow(post.result, native.result)
        ]
    if not fitting:
        return
    native.partner = post = next((one for one in fitting if not one.why_not), _best(fitting))
    if post.why_not == REPEAT and not native.why_not:
        for other in native.candidates:
            if not other.why_not and _scheme(other) is _scheme(post):
                other.why_not = REPEAT
        post.why_not = ""
    if post.partner is None or not native.why_not:
        post.partner = native


def _best(repeats: Sequence[Slice]) -> Slice:
    """What the user chose; else the best score of the last time point that has not failed."""

    def is_late(one: Slice) -> bool:
        later = [other.result for other in repeats if not other.has_failed]
        return one.contrast == "native" or not any(
            may_follow(other, one.result) and (delay_s(one.result, other) or 0) > _REPEAT_S
            for other in later
        )

    return max(
        repeats,
        key=lambda one: (
            one.is_accepted,
            one.contours in {"reader", "mask"},
            not one.has_failed,
            is_late(one),
            one.result.meta.quality.slices[one.index].score,
            one.result.meta.acquisition.numbers,
        ),
    )


def _faces(native: Slice, post: Slice) -> bool:
    # Files with no position all lie in one place, and only the anatomy parts them.
    if None not in (native.order, post.order) and native.level != post.level:
        return False
    grid, heart = native.result.geometry, native.result.hearts[native.index]
    centre = heart.centre if heart else np.divide(grid.shape[:2], 2)
    with suppress(InputError):
        return facing_slice(grid, post.result.geometry, native.index, centre, "")[1] == post.index
    return False


def _doubt_mm(one: Slice) -> float:
    heart = one.result.hearts[one.index]
    return heart.contour_doubt_mm if heart and one.contours == "automatic" else 0.0


def _scheme(one: Slice) -> Scheme:
    return one.result.meta.series.scheme
