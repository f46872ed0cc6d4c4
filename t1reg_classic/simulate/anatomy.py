"""The sizes and outlines of a random subject, in body coordinates.

A body point is the complex number s + iy, in mm from the left ventricle's centre: s runs along the
chest wall towards the liver, and y away from the chest wall.
"""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np

from .canvas import Array, Draw, heading, lobe
from .case import Case, Disease

# The left ventricle's size from base to apex, against that at mid-cavity.
_POSITIONS, _SIZES = (0, 0.2, 0.5, 0.8, 1), (1.13, 1.1, 1.0, 0.72, 0.38)
# At mid-cavity: the cavity's radius and the wall's thickness.
_DISEASED_MM = {
    Disease.HYPERTROPHY: ((8, 24), (11, 22)),
    Disease.DILATATION: ((29, 42), (4, 9)),
    Disease.INFARCT: ((21, 35), (6, 11)),
}


@dataclass(frozen=True)
class Anatomy:
    """The sizes that motion and landmarks need. Finer shapes come from `seed` when painted."""

    seed: int
    case: Case
    cavity_mm: float
    wall_mm: float
    rv_angle: float
    rv_span: float
    rv_depth_mm: float
    chest_mm: float
    chest_radius_mm: float
    thorax_mm: float
    slice_offset_mm: float = 0.0

    @property
    def outer_mm(self) -> float:
        return self.cavity_mm + self.wall_mm

    def draw(self, part: int) -> Draw:
        return Draw(np.random.default_rng([self.seed, part]), self.case.varied)

    def depth(self, points: Array) -> Array:
        """How far inside the front chest wall body points lie."""
        return points.imag + self.chest_mm - points.real**2 / (2 * self.chest_radius_mm)

    def outline(self, angle: Any) -> Any:
        """The ventricle's radius at an angle, as a multiple of its mean."""
        draw = self.draw(0)
        sizes = draw((0, 0.07), (0, 0.12)), draw((0, 0.025), (0, 0.04))
        radius = 1 + sum(size * np.cos(n * angle + draw((0, 7))) for n, size in enumerate(sizes, 2))
        flat_septum = draw.sometimes(0.3, 0, 0.16) * lobe(angle, self.rv_angle, 0.55)
        return radius + draw(0, (0, 0.015)) * np.cos(4 * angle + draw((0, 7))) - flat_septum

    def epicardium(self, angles: Array) -> Array:
        return self.outer_mm * self.outline(angles) * np.exp(1j * angles)

    @cached_property
    def rv_outline(self) -> Array:
        """A varied subject's right ventricle: a convex polygon that overlaps the left one."""
        draw = self.draw(2)
        anterior, inferior = self.epicardium(self.rv_angle + np.array([-0.5, 0.5]) * self.rv_span)
        middle, half = (anterior + inferior) / 2, (inferior - anterior) / 2
        height_mm = abs(self.epicardium(np.array(self.rv_angle)) - middle) + self.rv_depth_mm
        up = -1j * half / abs(half) * height_mm
        # Towards the base, the outflow tract swells the anterior side.
        outflow = draw((0, 1)) * max(1 - 2.5 * self.case.place, 0)
        shoulder = (
            draw((-1.35, -0.8)) * half + draw((0.35, 0.95)) * up + outflow * (up - 2 * half) / 4
        )
        margin = draw((0, 1.7)) * half + draw((0.95, 1.25)) * up
        corners = np.array([anterior, middle + shoulder, middle + margin, inferior])
        for cut in (draw((0.15, 0.35)), 0.25):
            steps = np.diff(corners)
            cuts = np.column_stack([corners[:-1] + cut * steps, corners[1:] - cut * steps])
            corners = np.r_[anterior, cuts.ravel()[1:-1], inferior]
        return corners

    def inside_rv_outline(self, points: Array) -> Array:
        corners = self.rv_outline.tolist()
        sides = zip(corners, corners[1:] + corners[:1], strict=True)
        gaps = (
            ((points - start) * (abs(end - start) / (end - start))).imag for start, end in sides
        )
        return reduce(np.minimum, gaps)

    def insertions(self) -> Array:
        """The anterior and inferior RV insertion points."""
        turns = np.linspace(-0.5, 0.5, 121) * self.rv_span
        border = self.epicardium(self.rv_angle + turns)
        if self.case.varied and (touching := self.inside_rv_outline(border) > -0.1).any():
            border = border[touching]
        return border[[0, -1]]


def draw_anatomy(rng: np.random.Generator, case: Case) -> Anatomy:
    draw = Draw(rng, case.varied)
    size = float(np.interp(case.place, _POSITIONS, _SIZES))
    cavity_mm, wall_mm = draw((19, 29), (16, 30)), draw((7, 11), (4.5, 11.5))
    if case.disease:
        diseased = rng.spawn(1)[0]
        cavity_mm, wall_mm = (diseased.uniform(*mm) for mm in _DISEASED_MM[Disease(case.disease)])
    cavity_mm *= size**1.8 if case.disease == Disease.HYPERTROPHY else size
    wall_mm = case.wall_mm or wall_mm * size ** draw(0, (-0.1, 0.4))
    rv_depth_mm = size**2 * draw((15, 27), (11, 38))
    anatomy = Anatomy(
        seed=int(rng.integers(2**32)),
        case=case,
        cavity_mm=max(cavity_mm, 3),
        wall_mm=wall_mm,
        rv_angle=np.radians(draw((-75, -45), (-95, -35))).item(),
        rv_span=np.radians(draw((110, 130), (78, 128))).item() * size ** draw(0, (0.1, 0.6)),
        rv_depth_mm=rv_depth_mm,
        chest_mm=1.07 * (cavity_mm + wall_mm) + rv_depth_mm + draw((6, 13)),
        chest_radius_mm=draw((180, 400), (100, 400)),
        thorax_mm=draw((175, 215), (170, 230)) * size ** draw(0, (0, 0.5)),
    )
    if not case.varied:
        return anatomy
    rim = np.r_[anatomy.rv_outline, anatomy.outer_mm * heading(-np.pi / 2)]
    return replace(anatomy, chest_mm=anatomy.chest_mm - anatomy.depth(rim).min() + draw((3, 16)))
