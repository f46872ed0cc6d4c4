"""A random short-axis slice of the chest, in body coordinates.

A body point is the complex number s + iy, in mm from the left ventricle's centre: s runs along the
chest wall towards the liver, and y away from the chest wall.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .case import LEVELS, Case, Lesion
from .tissues import Tissue

BLOOD, MYOCARDIUM = 1, 2
Array = NDArray[Any]


@dataclass(frozen=True)
class Anatomy:
    """The sizes that motion and landmarks need. Finer shapes come from `seed` when painted."""

    seed: int
    cavity_mm: float
    wall_mm: float
    rv_angle: float
    rv_span: float
    rv_depth_mm: float
    chest_mm: float
    chest_radius_mm: float
    thorax_mm: float
    lesion: Lesion | None
    slice_offset_mm: float = 0.0

    @property
    def outer_mm(self) -> float:
        return self.cavity_mm + self.wall_mm

    def depth(self, points: Array) -> Array:
        """How far inside the front chest wall body points lie."""
        return points.imag + self.chest_mm - points.real**2 / (2 * self.chest_radius_mm)

    def outline(self, angle: Any) -> Any:
        """The ventricle's radius at an angle, as a multiple of its mean."""
        rng = np.random.default_rng([self.seed, 0])
        waves = zip((2, 3), rng.uniform(0, (0.07, 0.025)), rng.uniform(0, 7, 2), strict=True)
        return 1 + sum(float(size) * np.cos(n * angle + float(turn)) for n, size, turn in waves)

    def insertions(self) -> Array:
        """The anterior and inferior RV insertion points."""
        angles = self.rv_angle + np.array([-0.5, 0.5]) * self.rv_span
        return self.outer_mm * self.outline(angles) * np.exp(1j * angles)


def draw_anatomy(rng: np.random.Generator, case: Case) -> Anatomy:
    size = LEVELS[case.level]
    cavity_mm, usual_wall_mm = size * rng.uniform(19, 29), rng.uniform(7, 11)
    wall_mm = case.wall_mm or usual_wall_mm
    rv_depth_mm = size**2 * rng.uniform(15, 27)
    return Anatomy(
        seed=int(rng.integers(2**32)),
        cavity_mm=cavity_mm,
        wall_mm=wall_mm,
        rv_angle=np.radians(rng.uniform(-75, -45)).item(),
        rv_span=np.radians(rng.uniform(110, 130)).item(),
        rv_depth_mm=rv_depth_mm,
        chest_mm=1.07 * (cavity_mm + wall_mm) + rv_depth_mm + rng.uniform(6, 13),
        chest_radius_mm=rng.uniform(180, 400),
        thorax_mm=rng.uniform(175, 215),
        lesion=case.lesion,
    )


class Canvas:
    """Tissue shares on a grid of body points. What is painted first lies on top."""

    def __init__(self, s_mm: Array, y_mm: Array, edge_mm: float) -> None:
        self.s, self.y, self.edge_mm = s_mm[:, None], y_mm[None], edge_mm
        self.shares = np.zeros((len(Tissue), s_mm.size, y_mm.size), np.float32)
        self.labels = np.zeros(self.shares.shape[1:], np.uint8)
        self.shares[Tissue.AIR] = 1

    def window(self, centre: complex, reach_mm: float) -> tuple[slice, slice]:
        rows = np.searchsorted(self.s[:, 0], [centre.real - reach_mm, centre.real + reach_mm])
        columns = np.searchsorted(self.y[0], [centre.imag - reach_mm, centre.imag + reach_mm])
        return slice(*rows), slice(*columns)

    def points(self, window: tuple[slice, slice]) -> Array:
        return self.s[window[0]] + 1j * self.y[:, window[1]]

    def paint(self, tissue: Tissue, inside_mm: Any, window: Any = ..., share: Any = 1.0) -> None:
        """Fill where `inside_mm` is positive, with a soft edge for partial volume."""
        ramp = np.clip(inside_mm / self.edge_mm + 0.5, 0, 1)
        free = self.shares[Tissue.AIR][window]
        taken = free * (ramp * ramp * (3 - 2 * ramp) * share)
        self.shares[tissue][window] += taken
        free -= taken

    def noise(self, rng: np.random.Generator, size_mm: float) -> Array:
        """Smooth noise of unit variance. It is fixed to the body, whatever the grid."""
        count = 64
        knots = rng.standard_normal((count, count), np.float32)

        def weights(mm: Array) -> Array:
            gap = (mm.reshape(-1, 1) / size_mm - np.arange(count) + count / 2) % count - count / 2
            return np.exp(-np.minimum(gap**2, 20)).astype(np.float32) / np.float32(1.12)

        return weights(self.s) @ knots @ weights(self.y).T


def paint(anatomy: Anatomy, s_mm: Array, y_mm: Array, pixel_mm: float) -> Canvas:
    """Each tissue's share of every grid point, weighted by its texture."""
    rng = np.random.default_rng([anatomy.seed, 1])
    canvas = Canvas(s_mm, y_mm, pixel_mm * rng.uniform(1.6, 2.4))
    # Away from the planned slice, small structures give way to others.
    turn = anatomy.slice_offset_mm / 10
    fine, medium, coarse = (
        float(np.cos(turn * rate)) * canvas.noise(rng, size_mm)
        + float(np.sin(turn * rate)) * canvas.noise(rng, size_mm)
        for size_mm, rate in ((2.5, 1.2), (7, 0.8), (22, 0.3))
    )
    _paint_heart(canvas, rng, anatomy, fine, medium)
    depth = anatomy.depth(canvas.s + 1j * canvas.y)
    _paint_chest_wall(canvas, rng, np.maximum(-depth, depth - anatomy.thorax_mm), medium, coarse)
    thorax = np.minimum(depth, anatomy.thorax_mm - depth)
    _paint_organs(canvas, rng, anatomy, thorax, fine, medium, coarse)
    canvas.shares[Tissue.FAT :] *= 1 + rng.uniform(0.03, 0.1) * (fine + medium)
    canvas.shares[Tissue.BLOOD : Tissue.FAT] *= 1 + rng.uniform(0.01, 0.03) * medium
    return canvas


def _paint_heart(
    canvas: Canvas, rng: np.random.Generator, anatomy: Anatomy, fine: Array, medium: Array
) -> None:
    window = canvas.window(0j, 1.1 * anatomy.outer_mm + anatomy.rv_depth_mm + 25)
    points, fine, medium = canvas.points(window), fine[window], medium[window]
    radius, angle = np.abs(points), np.angle(points)
    outline = anatomy.outline(angle)
    thickness = 1 + rng.uniform(0, 0.2) * np.cos(angle - anatomy.rv_angle)
    ventricle = anatomy.outer_mm * outline - radius
    cavity = ventricle - anatomy.wall_mm * thickness
    canvas.labels[window] = np.where(cavity > 0, BLOOD, MYOCARDIUM * (ventricle > 0))

    for side in (-1, 1):
        turn = anatomy.rv_angle + np.pi + side * rng.uniform(0.6, 1.1)
        centre = complex(anatomy.cavity_mm * rng.uniform(0.6, 0.8) * np.exp(1j * turn))
        size_mm = rng.uniform(2.5, 5.5) - 0.25 * anatomy.slice_offset_mm
        papillary = size_mm + 0.6 * fine - np.abs(points - centre)
        canvas.paint(Tissue.MYOCARDIUM, np.minimum(papillary, cavity), window)
    trabeculae = np.minimum(2 * fine - 0.5 - 0.7 * cavity, cavity)
    canvas.paint(Tissue.MYOCARDIUM, trabeculae, window, rng.uniform(0.1, 0.6))
    canvas.paint(Tissue.BLOOD, cavity, window)
    if lesion := anatomy.lesion:
        turn = anatomy.rv_angle - anatomy.rv_span / 2 + np.radians(lesion.angle_deg)
        reach_mm = anatomy.outer_mm * anatomy.outline(turn) - (1 - lesion.depth) * anatomy.wall_mm
        patch = lesion.diameter_mm / 2 - np.abs(points - complex(reach_mm * np.exp(1j * turn)))
        canvas.paint(Tissue.LESION, np.minimum(patch, ventricle), window)
    canvas.paint(Tissue.MYOCARDIUM, ventricle, window)

    # The right ventricle is a crescent that meets the left at the insertion points.
    across = np.angle(points * complex(np.exp(-1j * anatomy.rv_angle))) / (anatomy.rv_span / 2)
    bulge = np.clip(1 - across**2, 0, 1) ** 0.6 * (1 + rng.uniform(0, 0.35) * across)
    right = ventricle + anatomy.rv_depth_mm * bulge - 25 * np.maximum(np.abs(across) - 1, 0)
    canvas.paint(Tissue.MYOCARDIUM, np.minimum(2 * fine - 0.5 - 0.4 * right, right), window, 0.6)
    canvas.paint(Tissue.BLOOD, right, window)
    heart = np.maximum(ventricle, right + rng.uniform(2, 3.5))
    canvas.paint(Tissue.MYOCARDIUM, heart, window)
    pad = rng.uniform(0, 12) * np.maximum(np.cos(angle - rng.uniform(-3.5, -1.5)), 0) ** 2
    fat = heart + np.minimum(rng.uniform(0, 5) + medium + 2 * np.cos(2 * angle + 1) + pad, 16)
    canvas.paint(Tissue.FAT, fat, window)
    canvas.paint(Tissue.GUT, np.maximum(fat, heart) + 1.2, window, rng.uniform(0.2, 0.9))


def _paint_chest_wall(
    canvas: Canvas, rng: np.random.Generator, outward: Array, medium: Array, coarse: Array
) -> None:
    def layer(inner_mm: Any, outer_mm: Any) -> Array:
        return np.minimum(outward - inner_mm, outer_mm - outward)

    muscle_mm = rng.uniform(12, 26) + 2.5 * coarse
    skin_mm = muscle_mm + rng.uniform(4, 24) - 1.5 * coarse
    pitch_mm = rng.uniform(24, 36)
    along = (canvas.s + rng.uniform(0, pitch_mm)) % pitch_mm - pitch_mm / 2
    rib = 4 - np.sqrt((0.55 * along) ** 2 + (outward - 6) ** 2)
    canvas.paint(Tissue.BONE, rib + 0.4 * medium)
    streaks = np.minimum(1 - 4 * np.abs(medium + 0.2 * outward - 2.5), layer(0, muscle_mm))
    canvas.paint(Tissue.FAT, streaks, share=rng.uniform(0.3, 0.9))
    canvas.paint(Tissue.MUSCLE, layer(0, muscle_mm))
    canvas.paint(Tissue.FAT, layer(0, skin_mm))
    canvas.paint(Tissue.MUSCLE, layer(0, skin_mm + 1.5))


def _paint_organs(
    canvas: Canvas,
    rng: np.random.Generator,
    anatomy: Anatomy,
    thorax: Array,
    fine: Array,
    medium: Array,
    coarse: Array,
) -> None:
    def organ(centre: complex, radius_mm: float) -> tuple[Array, tuple[slice, slice]]:
        window = canvas.window(centre, 1.35 * radius_mm + 15)
        turned = (canvas.points(window) - centre) * complex(np.exp(1j * rng.uniform(0, np.pi)))
        squash = rng.uniform(1, 1.35)
        radius = np.abs(turned.real / squash + 1j * squash * turned.imag)
        inside = radius_mm - 0.3 * anatomy.slice_offset_mm + 2.5 * coarse[window] - radius
        return np.minimum(inside, abdomen[window] - 3), window

    dome_mm = anatomy.outer_mm + rng.uniform(0, 8) + 0.4 * anatomy.slice_offset_mm
    diaphragm = dome_mm - rng.uniform(0.1, 0.5) * canvas.y + canvas.y**2 / rng.uniform(250, 700)
    below = canvas.s - diaphragm + 2 * coarse
    abdomen = np.minimum(below, thorax)

    stomach, window = organ(complex(dome_mm + 25, rng.uniform(35, 60)), rng.uniform(14, 28))
    gas = np.minimum(stomach - 4, rng.uniform(15, 55) - canvas.y[:, window[1]])
    canvas.paint(Tissue.LUNG, gas, window)
    canvas.paint(Tissue.FLUID, stomach - 4 + medium[window], window, rng.uniform(0.3, 1))
    canvas.paint(Tissue.GUT, stomach, window)
    spleen, window = organ(complex(dome_mm + 25, rng.uniform(95, 115)), rng.uniform(18, 32))
    canvas.paint(Tissue.SPLEEN, spleen, window)
    liver, window = organ(complex(dome_mm + 35, rng.uniform(-25, 0)), rng.uniform(40, 60))
    canvas.paint(Tissue.BLOOD, np.minimum(3 * medium[window] - 4.5, liver - 4), window)
    canvas.paint(Tissue.LIVER, liver, window)
    bowel = np.minimum(5 * coarse + 2.5 * medium + rng.uniform(-2, 3), abdomen - 4)
    canvas.paint(Tissue.FLUID, bowel - 6, share=0.7)
    canvas.paint(Tissue.GUT, bowel)
    canvas.paint(Tissue.MUSCLE, np.minimum(1.5 - np.abs(below), thorax))
    canvas.paint(Tissue.FAT, abdomen)
    canvas.paint(Tissue.BLOOD, np.minimum(1.5 * (fine + medium) - 4, thorax), share=0.5)
    canvas.paint(Tissue.LUNG, thorax)
