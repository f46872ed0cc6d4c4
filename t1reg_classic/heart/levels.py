"""Ordering an examination's short-axis slices from base to apex, and giving them levels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ..contours import LEVELS, Level, level_at
from ..geometry import Geometry

# Lengths are those of an adult's heart, and shrink with a ventricle of less than this radius.
_LEAST_ADULT_RADIUS_MM = 20.0
_VENTRICLE_MM = 80.0  # from the base to the end of the cavity
_SAME_PLACE_MM = 4.0  # half a usual slice
# Ours. A stack that is planned again turns and shifts by less; another view or patient, by more.
_MOST_TILT_DEG = 25.0
_MOST_OFF_AXIS_MM = 40.0
_PARALLEL_DEG = 5.0
# Ours. The radii of one slice in two scans differ by less, and those of two levels by more.
_SAME_SIZE = 0.05
# Ours. Neighbouring levels lie 15 to 25 mm apart, and only the apex is much smaller than the next.
_SKIPS_A_LEVEL_MM = 35.0
_APICAL_SIZE = 0.86
_APICAL_RADIUS_MM = 25.0
# The apex points to the left, to the front and to the feet.
_USUAL_AXIS = np.array([-0.65, 0.6, -0.47])


@dataclass(frozen=True, eq=False)
class Section:
    """The left ventricle in one slice, in RAS millimetres.

    Attributes:
        radius_mm: Of a circle with the area inside the epicardium.
        look: The level that the slice shows by itself.
        is_placed: False where the file has only a pixel size, and no position in the patient.
    """

    centre_mm: NDArray[np.float64]
    normal: NDArray[np.float64]
    radius_mm: float
    look: Level = "mid"
    is_placed: bool = True

    @classmethod
    def of(cls, ventricle: NDArray[np.bool_], geometry: Geometry, index: int, look: Level) -> Self:
        """From the (X, Y) pixels of the wall and the cavity."""
        affine, pixels = geometry.affine, np.argwhere(ventricle)
        normal = np.cross(*affine[:3, :2].T)
        pixel_mm2 = float(np.linalg.norm(normal))
        is_bare = geometry.shape[2] == 1 and not (affine - np.diag(affine.diagonal())).any()
        return cls(
            (affine @ [*pixels.mean(axis=0), index, 1])[:3],
            normal / pixel_mm2,
            float(np.sqrt(len(pixels) * pixel_mm2 / np.pi)),
            look,
            not is_bare,
        )

    def crosses(self, other: Section) -> bool:
        """Whether it is nearer to a long-axis view of the other than to its plane."""
        return bool(abs(self.normal @ other.normal) < np.sqrt(0.5))


class Place(NamedTuple):
    """`order` counts from the base. Scans of the same slice share it."""

    order: int
    level: Level


def arrange(sections: Sequence[Section], *, one_patient: bool = True) -> list[Place | None]:
    """Each section's place in the largest stack among them, or None if it lies outside it.

    Unless they are known to be of `one_patient`, only parallel slices make a stack.
    """
    most_deg = _MOST_TILT_DEG if one_patient else _PARALLEL_DEG
    if not sections:
        return []
    stack = max(
        ([s for s in sections if _is_coaxial(s, one, most_deg)] for one in sections), key=len
    )
    axis = np.sum([s.normal * np.sign(s.normal @ stack[0].normal) for s in stack], axis=0)
    axis /= np.linalg.norm(axis)
    axis /= min(max(section.radius_mm for section in stack) / _LEAST_ADULT_RADIUS_MM, 1)
    if is_placed := any(section.is_placed for section in stack):
        groups = _clusters(stack, [float(s.centre_mm @ axis) for s in stack], _SAME_PLACE_MM)
    else:
        groups = _clusters(stack, [-np.log(s.radius_mm) for s in stack], _SAME_SIZE)
    radii_mm = np.array([np.median([s.radius_mm for s in group]) for group in groups])
    along_mm = np.array([np.mean([s.centre_mm @ axis for s in group]) for group in groups])
    looks = np.array([np.mean([LEVELS.index(s.look) for s in group]) for group in groups])
    if is_placed and not _runs_to_apex(radii_mm, looks, axis / np.linalg.norm(axis)):
        groups, radii_mm, along_mm, looks = (
            groups[::-1],
            radii_mm[::-1],
            -along_mm[::-1],
            looks[::-1],
        )
    levels = _levels(along_mm if is_placed else 20.0 * np.arange(len(groups)), radii_mm, looks)
    places = {s: Place(n, levels[n]) for n, group in enumerate(groups) for s in group}
    return [places.get(section) for section in sections]


def _is_coaxial(section: Section, other: Section, most_deg: float) -> bool:
    if not (section.is_placed or other.is_placed):
        return True
    off_axis_mm = np.linalg.norm(np.cross(section.centre_mm - other.centre_mm, other.normal))
    tilt_deg = np.degrees(np.arccos(min(abs(float(section.normal @ other.normal)), 1)))
    return bool(tilt_deg <= most_deg and off_axis_mm <= _MOST_OFF_AXIS_MM)


def _clusters(
    stack: Sequence[Section], values: Sequence[float], reach: float
) -> list[list[Section]]:
    """In order of their values. Slices may be thin, so a group never grows past `reach`."""
    groups: list[list[Section]] = []
    start = -np.inf
    for index in np.argsort(values, kind="stable"):
        if values[index] > start + reach:
            start = values[index]
            groups.append([])
        groups[-1].append(stack[index])
    return groups


def _runs_to_apex(
    radii_mm: NDArray[np.float64], looks: NDArray[np.float64], axis: NDArray[np.float64]
) -> bool:
    """The ventricle narrows towards the apex. Where it hardly does, its usual direction tells."""
    half = max(len(radii_mm) // 2, 1)
    narrowing = np.log(radii_mm[:half].mean() / radii_mm[-half:].mean()) / _SAME_SIZE
    return bool(narrowing + (looks[-1] - looks[0]) / 2 + 1.5 * axis @ _USUAL_AXIS >= 0)


def _levels(
    along_mm: NDArray[Any], radii_mm: NDArray[np.float64], looks: NDArray[np.float64]
) -> Sequence[Level]:
    count, span_mm = len(along_mm), along_mm[-1] - along_mm[0]
    if count == 1:
        # A lone slice is nearly always planned at mid-cavity, and its look is often a level off.
        return ["apical" if looks[0] > 1.5 and radii_mm[0] < _APICAL_RADIUS_MM else "mid"]
    if count == 2:
        if span_mm > _SKIPS_A_LEVEL_MM:
            return LEVELS[::2]
        return LEVELS[1:] if radii_mm[1] < _APICAL_SIZE * radii_mm[0] else LEVELS[:2]
    if count == 3:
        return LEVELS
    # Thirds of a ventricle around the stack's middle, or of what the slices cover, if that is more.
    length_mm = max(_VENTRICLE_MM, span_mm * count / (count - 1))
    between = 0.5 + (along_mm[1:-1] - along_mm[[0, -1]].mean()) / length_mm
    return ["basal", *map(level_at, between), "apical"]
