"""From the network's probabilities to closed contours, along rays from the ventricle's centre."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from .patches import Array, Patch

ANGLES = np.linspace(0, 2 * np.pi, 96, endpoint=False)
DIRECTIONS = np.exp(1j * ANGLES)
# In ventricular radii. The right ventricle reaches farthest.
_STEP, _LEFT_REACH, _RIGHT_REACH = 0.025, 1.6, 3.0
# More would follow trabeculae; fewer would cut across a thinned wall.
_HARMONICS = 8
_LEAST_SPAN, _MOST_SPAN = np.radians([50, 165])


class Output(IntEnum):
    """The network's channels. The first four are the labels' probabilities, and add up to 1."""

    BACKGROUND = 0
    CAVITY = 1
    WALL = 2
    RIGHT_VENTRICLE = 3
    SEPTUM = 4  # between the insertion points
    ANTERIOR = 5  # on the anterior side of the line through the septum's middle
    POSITION = 6  # from 0 at the base to 1 at the apex


@dataclass(frozen=True)
class Look:
    """The network's (outputs, side, side) answer for one patch."""

    patch: Patch
    outputs: Array

    @cached_property
    def ventricle(self) -> Array:
        return self.outputs[Output.CAVITY] + self.outputs[Output.WALL]

    def disc(self, centre: complex, radius_mm: float) -> tuple[complex, float]:
        """The centre and radius of the ventricle that holds a first guess at them."""
        for _ in range(3):
            radii = radius_mm * np.linspace(0, 3, 40)
            along = self.patch.read(self.ventricle, centre + DIRECTIONS[::6, None] * radii)
            inside = np.minimum.accumulate(along / max(along[0, 0], 0.05), axis=1)
            reach = radii[1] * (inside.sum(axis=1) - 0.5)
            centre += 2 * complex(np.mean(reach * DIRECTIONS[::6]))
            radius_mm = max(float(reach.mean()), 2 * self.patch.step_mm)
        return centre, radius_mm

    def cavity_centre(self, centre: complex, radius_mm: float) -> complex:
        offsets = self.patch.offsets_mm
        points = self.patch.centre + offsets[:, None] + 1j * offsets
        weights = (self.outputs[Output.CAVITY] ** 2 + 1e-6) * (np.abs(points - centre) < radius_mm)
        return complex((weights * points).sum() / weights.sum()) if weights.any() else centre


@dataclass(frozen=True)
class Ring:
    """A wall's radii at `ANGLES`, in mm.

    Attributes:
        blur_mm: The mean distance by which the probabilities say that a border may be off.
        certainty: The probability of wall at the wall's middle, on its better three quarters.
    """

    centre: complex
    inner: Array
    outer: Array
    blur_mm: float
    certainty: float

    def points(self, radii: Array) -> Array:
        return self.centre + radii * DIRECTIONS

    def on_epicardium(self, angles: Array) -> Array:
        radii = np.interp(angles, ANGLES, self.outer, period=2 * np.pi)
        return self.centre + radii * np.exp(1j * angles)


def trace_ring(look: Look, centre: complex, radius_mm: float) -> Ring:
    """A border lies as far out as the probability of being inside it adds up to."""
    step_mm = _STEP * radius_mm
    radii = np.arange(step_mm / 2, _LEFT_REACH * radius_mm, step_mm)
    both = look.outputs[Output.CAVITY : Output.WALL + 1]
    cavity, wall = look.patch.read(both, centre + DIRECTIONS[:, None] * radii)
    # Doubt that this is a heart at all must not shrink it.
    ventricle = np.maximum(cavity + wall, 1e-6)
    whole = np.minimum.accumulate(np.minimum(ventricle / np.median(ventricle[:, :20]), 1), axis=1)
    blood = whole * cavity / ventricle
    inner, outer = (_smoothed(step_mm * inside.sum(axis=1)) for inside in (blood, whole))
    blur_mm = step_mm * np.mean([np.minimum(p, 1 - p).sum(axis=1) for p in (blood, whole)])
    middle = look.patch.read(both[1], centre + DIRECTIONS * (inner + outer) / 2)
    certainty = np.sort(middle)[ANGLES.size // 4 :].mean()
    return Ring(centre, inner, outer, float(blur_mm), float(certainty))


def septum_of(looks: Sequence[Look], ring: Ring) -> tuple[float, float]:
    """The angle of the septum's middle, and the angle that it spans."""
    rim = ring.points(0.9 * ring.outer)
    septal = np.mean([look.patch.read(look.outputs[Output.SEPTUM], rim) for look in looks], axis=0)
    septal = septal / max(septal.max(), 1e-6)
    septal *= (DIRECTIONS * (septal**2 @ DIRECTIONS).conjugate()).real > 0
    span = np.clip(septal.sum() * ANGLES[1], _LEAST_SPAN, _MOST_SPAN)
    return float(np.angle(septal @ DIRECTIONS)), float(span)


def anterior_first(look: Look, ring: Ring, septum: float) -> float:
    """The probability that the anterior insertion point is at the smaller angle."""
    around = ring.points(np.array([[0.8], [1.2], [1.6]]) * ring.outer)
    anterior = look.patch.read(look.outputs[Output.ANTERIOR], around).mean(axis=0)
    side = np.sin(septum - ANGLES) ** 3
    return float(0.5 + (anterior - 0.5) @ side / np.abs(side).sum())


def position_of(look: Look, ring: Ring) -> float:
    return float(look.patch.read(look.outputs[Output.POSITION], ring.points(ring.inner)).mean())


def trace_right_ventricle(look: Look, ring: Ring, septum: float) -> Array:
    """Its outline, out along the free wall and back along the septum; empty if none shows."""
    step_mm = 2 * _STEP * ring.outer.mean()
    rays = (round(septum / ANGLES[1]) + np.arange(-28, 29)) % ANGLES.size
    beyond = step_mm * np.arange(0.5, (_RIGHT_REACH - 1) / (2 * _STEP))
    points = ring.centre + DIRECTIONS[rays, None] * (ring.outer[rays, None] + beyond)
    blood = look.patch.read(look.outputs[Output.RIGHT_VENTRICLE], points)
    depth = step_mm * blood.sum(axis=1)
    runs = np.cumsum(shallow := depth < step_mm)
    kept = (runs == runs[depth.argmax()]) & ~shallow
    if kept.sum() < 4:
        return np.empty(0, complex)
    rays, depth = rays[kept], depth[kept]
    gap = step_mm * blood[kept] @ beyond / depth - depth / 2
    near = ring.outer[rays] + np.where(gap > step_mm, gap, 0)
    far = ring.outer[rays] + gap + depth
    return ring.centre + np.r_[far * DIRECTIONS[rays], (near * DIRECTIONS[rays])[::-1]]


def _smoothed(radii: Array) -> Array:
    return np.fft.irfft(np.fft.rfft(radii)[: _HARMONICS + 1], radii.size)
