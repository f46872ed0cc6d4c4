"""Reading a user's mask as a ventricle, and refusing masks and points that cannot be right."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..contours import BLOOD, MYOCARDIUM, Heart
from ..errors import InputError
from .orientation import anterior_lead
from .outline import Placed
from .plane import Mask, as_complex_mm, grown

_FARTHEST_POINT_MM = 20.0
_SEPTUM_DEG = (30, 172)
# Contours in more doubt than this overrule nobody: the user may be drawing because they are wrong.
_MOST_DOUBT_MM, _MOST_SWAP_CHANCE = 2.0, 0.1
# Of a drawn region, the share that must lie within a pixel of the one found.
_LEAST_SHARED = 0.7


def drawn_parts(placed: Placed) -> tuple[Mask, Mask, Mask, NDArray[Any] | None, NDArray[Any]]:
    """Wall, cavity and blood; each wall pixel's depth from 0 to 1; each blood pixel's, in mm.

    Without insertion points, two separate patches will do. Their wall has no depth.
    """
    from scipy import ndimage

    outline, spacing_mm = placed.outline, placed.spacing_mm
    drawn, blood = placed.labels == outline.wall_label, placed.labels == outline.blood_label
    ventricle = ndimage.binary_fill_holes(drawn | blood)
    # Islands with the wall's label are papillary muscles.
    outermost = drawn & ndimage.binary_dilation(~ventricle, border_value=1)
    wall = ndimage.binary_propagation(outermost, np.ones((3, 3)), drawn)
    cavity = ventricle & ~wall
    if drawn.any() and blood.any() and not wall.any():
        raise _mislabelled(placed, "the blood surrounds the wall")
    if not (wall.any() and cavity.any()):
        missing = "blood, nor a closed wall" if wall.any() else "wall"
        raise _mislabelled(placed, f"slice {placed.slice_index} has no {missing}")
    hole = ndimage.binary_fill_holes(wall) & ~wall
    if blood.any() and not (hole & blood).any() and (hole & ~drawn & (placed.labels != 0)).any():
        raise _mislabelled(placed, "the wall encloses another label than the blood's")
    blood = blood if blood.any() else cavity
    blood_mm = ndimage.distance_transform_edt(blood, spacing_mm)[blood]
    if not _surrounds(wall, blood, spacing_mm):
        if placed.points is not None:
            raise _mislabelled(placed, "the wall does not lie around the blood")
        return wall, blood, blood, None, blood_mm
    # The boundaries lie half a pixel short of the nearest pixel beyond them.
    inward, outward = (
        ndimage.distance_transform_edt(away, spacing_mm)[wall] - min(spacing_mm) / 2
        for away in (~cavity, ventricle)
    )
    return wall, cavity, blood, inward / (inward + outward), blood_mm


def check_drawing(placed: Placed, wall: Mask, blood: Mask, centre: NDArray[Any]) -> None:
    """Check whatever the user gave, also against the heart that was found."""
    outline, heart = placed.outline, placed.heart
    if outline.mask is not None:
        if not wall.any():
            raise outline.error("the margins leave nothing of the wall; make them smaller")
        if heart and heart.contour_doubt_mm <= _MOST_DOUBT_MM:
            _check_mask(placed, heart, wall, blood)
    if outline.rv_anterior is not None and placed.points is not None:
        check_points(placed.points, wall, centre, placed.spacing_mm)
        _check_order(placed, placed.points, centre)


def _mislabelled(placed: Placed, cause: str) -> InputError:
    found = ", ".join(f"{label:g}" for label in np.unique(placed.labels)[:12] if label)
    return placed.outline.error(
        f"{cause}; its labels are {found}; "
        "name the right ones with `blood_label=` and `wall_label=`"
    )


def _surrounds(wall: Mask, blood: Mask, spacing_mm: tuple[float, float]) -> bool:
    """Whether the wall lies outside the blood, and more than halfway round it."""
    centre = np.argwhere(blood).mean(axis=0)
    outer, inner = (as_complex_mm(np.argwhere(part) - centre, spacing_mm) for part in (wall, blood))
    directions = np.unique(np.angle(outer, deg=True) % 360 // 30).size
    return bool(directions > 7 and np.abs(outer).mean() > np.abs(inner).mean())


def _check_mask(placed: Placed, heart: Heart, wall: Mask, blood: Mask) -> None:
    found = heart.labels(wall.shape)
    for name, drawn, label in (("wall", wall, MYOCARDIUM), ("blood", blood, BLOOD)):
        near = grown(found == label)
        if (share := near[drawn].mean()) >= _LEAST_SHARED:
            continue
        cause = f"only {share:.0%} of its {name} lies in the left ventricle's"
        others = set(np.unique(placed.labels[near])) - {0, *np.unique(placed.labels[drawn])}
        if any(near[placed.labels == other].mean() >= 0.9 for other in others):
            raise _mislabelled(placed, cause)
        raise placed.outline.error(f"{cause}; check that it was drawn on this patient and slice")


def check_points(
    points: NDArray[Any], wall: Mask, centre: NDArray[Any], spacing_mm: tuple[float, float]
) -> None:
    """Refuse (2, 2) insertion points that are off the wall, or do not bound a septum."""
    ring = as_complex_mm(np.argwhere(wall) - centre, spacing_mm)
    offsets = as_complex_mm(points - centre, spacing_mm)
    for name, point, offset in zip(("anterior", "inferior"), points, offsets, strict=True):
        gap_mm = np.abs(ring - offset).min()
        if abs(offset) <= np.abs(ring).min() / 2 or gap_mm > _FARTHEST_POINT_MM:
            raise InputError(
                f"the {name} insertion point {point[0]:.0f},{point[1]:.0f} is {gap_mm:.0f} mm from "
                f"the wall, whose centre is {centre[0]:.0f},{centre[1]:.0f} "
                "(voxel indices from 0, first axis first)"
            )
    septum_deg = abs(np.angle(offsets[1] / offsets[0], deg=True))
    if not _SEPTUM_DEG[0] <= septum_deg <= _SEPTUM_DEG[1]:
        raise InputError(
            f"the insertion points lie {septum_deg:.0f} degrees apart around the cavity, "
            "which does not show where the septum is; mark the two places where the RV meets the LV"
        )


def _check_order(placed: Placed, points: NDArray[Any], centre: NDArray[Any]) -> None:
    """Swapped points would mirror the numbering of the segments."""
    heart, lead = placed.heart, anterior_lead(placed.geometry, *points)
    swapped = lead is not None and lead < -0.3
    if heart and heart.contour_doubt_mm <= _MOST_DOUBT_MM:
        own, given = (
            as_complex_mm(np.subtract(pair, centre), placed.spacing_mm)
            for pair in ((heart.rv_anterior, heart.rv_inferior), points)
        )
        # Each pair's bisector points at its septum.
        if (np.sum(given / abs(given)) / np.sum(own / abs(own))).real < 0:
            raise InputError(
                "the insertion points lie on the side away from the right ventricle; "
                "mark the two places where the RV meets the LV"
            )
        if heart.swap_chance <= _MOST_SWAP_CHANCE:
            swapped = (own[1] / own[0]).imag * (given[1] / given[0]).imag < 0
    if swapped:
        raise InputError(
            "the insertion points are swapped: the anterior one lies on the heart's inferior side; "
            "exchange them"
        )
