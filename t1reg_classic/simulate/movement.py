"""Breathing, contraction and pre-deformation, as fields whose inverses are known."""

from dataclasses import dataclass

import numpy as np

from ..geometry import Geometry
from ..motion import Motion
from .anatomy import Anatomy
from .canvas import Array, smoothstep
from .case import Case

_SLIDING_BAND_MM = 6.0
_PREDEFORM_OF_WIDTH = 20 / 448


@dataclass(frozen=True)
class View:
    """Lays the body in the image. Image points are complex too: mm along the two array axes."""

    anatomy: Anatomy
    geometry: Geometry
    case: Case

    @property
    def pixels(self) -> Array:
        """Every pixel's image point, (Y, X) as frames lie in memory."""
        (width, height, _), (dx, dy) = self.geometry.shape, self.geometry.spacing_mm
        return (dx * np.arange(width) + 1j * dy * np.arange(height)[:, None]).astype(np.complex64)

    @property
    def origin(self) -> complex:
        middle_mm = (np.array(self.geometry.shape[:2]) - 1) / 2 * self.geometry.spacing_mm
        return complex(*(middle_mm + self.case.off_centre_mm))

    @property
    def turn(self) -> complex:
        return complex(np.exp(1j * np.radians(self.case.rotation_deg)))

    def to_body(self, points: Array) -> Array:
        body = (points - self.origin) * self.turn.conjugate()
        return self.slide(-body.conj() if self.case.mirrored else body, self.case.hold_offset_mm)

    def to_image(self, body: Array) -> Array:
        body = self.slide(body, -self.case.hold_offset_mm)
        return (-body.conj() if self.case.mirrored else body) * self.turn + self.origin

    def slide(self, body: Array, distance_mm: float) -> Array:
        """Move the organs along the chest wall. Depth is kept, so the negative undoes it."""
        if not distance_mm:
            return body
        depth = self.anatomy.depth(body)
        inside = np.minimum(depth, self.anatomy.thorax_mm - depth)
        along = distance_mm * smoothstep(inside / _SLIDING_BAND_MM + 0.3)
        return body + along + 1j * along * (body.real + along / 2) / self.anatomy.chest_radius_mm

    def motion(self, fields: Array) -> Motion:
        """Complex (frames, Y, X) displacements as a `Motion`."""
        return Motion(np.stack([fields.real, fields.imag])[:, :, None].T, self.geometry)


def draw_motion(rng: np.random.Generator, view: View, beats: Array) -> tuple[Motion, Motion]:
    """The motion that aligns the frames, and the forward one that made them from the still."""
    case, pixels = view.case, view.pixels
    if not (case.breathing_mm or case.contraction or case.predeform):
        none = view.motion(np.zeros((beats.size, *pixels.shape), np.complex64))
        return none, none
    usual_deg = rng.uniform(-20, 20)
    angle = np.radians(usual_deg if case.breathing_deg is None else case.breathing_deg)
    breaths_mm = case.breathing_mm * _breathing(rng, beats * 60 / case.heart_rate_bpm)
    squeezes = case.contraction * _centred(rng.standard_normal(beats.size).clip(-2, 2))
    body = view.to_body(pixels)

    # Across the chest wall nothing can slide: the wall gives way, by less than the heart moves.
    across = 0.6 + 0.4 * smoothstep(view.anatomy.depth(body) / 60 + 0.3)
    breath = 1j * view.turn * float(np.sin(angle)) * across
    breath += 0.08 * _spline_field(view, _random_knots(rng, ()))
    smooth = breaths_mm.astype(np.float32)[:, None, None] * breath
    wobble = 0.015 * case.breathing_mm * _random_knots(rng, beats.shape)
    smooth += _spline_field(view, _centred(wobble + _predeformation(rng, view, beats.size)))

    forward, backward = np.empty_like(smooth), np.empty_like(smooth)
    for frame, slide_mm in enumerate((breaths_mm * np.cos(angle)).tolist()):
        seen = view.slide(view.to_body(pixels + smooth[frame]), slide_mm)
        forward[frame] = view.to_image(_contract(view.anatomy, seen, squeezes[frame], undo=True))
        moved = view.slide(_contract(view.anatomy, body, squeezes[frame]), -slide_mm)
        backward[frame] = view.to_image(moved)
    rest = view.to_image(body)  # rather than `pixels`, so that rounding errors cancel
    aligning = view.motion(smooth).inverse().then(view.motion(backward - rest))
    return aligning, view.motion(forward - rest)


def _breathing(rng: np.random.Generator, seconds: Array) -> Array:
    """Positions with a range of 1: free breaths that dwell at expiration, or a failing hold."""
    if rng.random() < 0.7:
        level = np.cos(np.pi * (seconds / rng.uniform(3, 6) + rng.random())) ** 4
    else:
        level = (seconds / max(seconds[-1], 1)) ** rng.uniform(1, 4)
    level = _centred(level + rng.normal(0, 0.04, seconds.size))
    return rng.choice([-1, 1]) * level / (np.ptp(level) or 1)


def _contract(anatomy: Anatomy, body: Array, squeeze: float, *, undo: bool = False) -> Array:
    """Shrink the cavity's radius by the share `squeeze`. The wall keeps its area."""
    if not squeeze:
        return body
    rest = np.linspace(0, anatomy.outer_mm + 40, 100)
    lost = (1 - (1 - squeeze) ** 2) * np.minimum(rest, anatomy.cavity_mm) ** 2
    squeezed = np.sqrt(rest**2 - lost * smoothstep((rest[-1] - rest) / 40))
    radius = np.abs(body)
    near = (radius > 0) & (radius < rest[-1])
    moved = body.copy()
    table = (squeezed, rest) if undo else (rest, squeezed)
    moved[near] *= np.interp(radius[near], *table) / radius[near]
    return moved


def _predeformation(rng: np.random.Generator, view: View, count: int) -> Array:
    """Yue 2025: the 3 x 3 knots nearest the heart, of 7 x 7, move at random in each frame."""
    corner = view.pixels[-1, -1] + 1e-3 + 1e-3j
    place = np.array([view.origin.imag / corner.imag, view.origin.real / corner.real])
    row, column = np.clip(np.rint(6 * place).astype(int), 1, 5)
    reach = view.case.predeform * _PREDEFORM_OF_WIDTH * corner
    first, second = rng.uniform(-1, 1, (2, count, 3, 3))
    knots = np.zeros((count, 7, 7), complex)
    knots[:, row - 1 : row + 2, column - 1 : column + 2] = (
        reach.real * first + 1j * reach.imag * second
    )
    return knots


def _random_knots(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    return rng.normal(size=(*shape, 7, 7)) + 1j * rng.normal(size=(*shape, 7, 7))


def _spline_field(view: View, knots: Array) -> Array:
    """The cubic B-spline of 7 x 7 knots that span the image."""

    def basis(size: int) -> Array:
        gap = np.abs(np.linspace(0, 6, size)[:, None] - np.arange(7))
        weights = (np.maximum(2 - gap, 0) ** 3 - 4 * np.maximum(1 - gap, 0) ** 3) / 6
        return weights.astype(np.complex64)

    width, height, _ = view.geometry.shape
    return basis(height) @ knots.astype(np.complex64) @ basis(width).T


def _centred(values: Array) -> Array:
    return values - values.mean(axis=0)
