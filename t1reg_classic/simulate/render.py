"""Putting a simulated series together."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..contours import RIGHT_VENTRICLE
from ..errors import InputError
from ..geometry import Geometry
from ..motion import Motion
from ..scheme import Scheme
from ..series import Series, Source
from .anatomy import Anatomy, draw_anatomy
from .canvas import Array, Canvas
from .case import Case, Fault, Subject
from .movement import View, draw_motion
from .scanner import artefacts, coil_shading, corrupt, receive
from .sequences import acquire
from .tissues import Tissue, draw_relaxation
from .views import paint

_MYOCARDIAL_SIGNAL = 300.0


@dataclass(frozen=True, eq=False)
class Truth:
    """What a simulated series was made from. "Still" is near the frames' mean position.

    Attributes:
        motion: Aligns the series: `motion.apply(series)` is still.
        forward: Its inverse: `frame[k](x) = still[k](x + forward[k](x))`.
        labels: (X, Y, 1) when still; 1 is the cavity with its papillary muscles, 2 the wall.
        frame_labels: The same in each frame, (X, Y, 1, frames).
        right_ventricle: Its blood when still, (X, Y, 1).
        tissues: Each still pixel's main `Tissue`, (X, Y, 1).
        tissue_t1_ms: Each tissue's T1.
        insertions: The anterior and inferior RV insertion when still, as (2, 2) voxel positions.
            A view with no short-axis heart has none, and no labels.
        fault_frame: The frame that has the case's fault, which `motion` does not undo.
    """

    seed: int
    case: Case
    motion: Motion
    forward: Motion
    labels: NDArray[np.uint8]
    frame_labels: NDArray[np.uint8]
    right_ventricle: NDArray[np.bool_]
    tissues: NDArray[np.uint8]
    tissue_t1_ms: dict[Tissue, float]
    insertions: NDArray[np.float64]
    fault_frame: int | None

    @property
    def t1_ms(self) -> NDArray[np.float32]:
        """The T1 of each still pixel's main tissue, (X, Y, 1); NaN in air."""
        return np.array([self.tissue_t1_ms.get(t, np.nan) for t in Tissue], "f4")[self.tissues]

    @property
    def frame_insertions(self) -> NDArray[np.float64]:
        """The insertion points in each frame, (frames, 2, 2)."""
        frames = range(self.motion.n_frames)
        return np.stack([self.motion.source_points(self.insertions, 0, k) for k in frames])

    @cached_property
    def still(self) -> Series:
        """The same series, with the same noise, but without motion or fault."""
        case = replace(self.case, breathing_mm=0, contraction=0, predeform=0, fault=None)
        return simulate(self.seed, case).series


class Simulation(NamedTuple):
    series: Series
    truth: Truth


def simulate(seed: int = 0, case: Case | None = None, **changes: Any) -> Simulation:
    """A series of one slice, and its truth. `changes` set fields of the `Case`."""
    case = replace(case or Case(), **changes)
    if seed < 0:
        raise InputError(f"the seed must be zero or more, not {seed}")
    # A stream for each part, so that changing one choice leaves the other parts as they were.
    anatomy_rng, tissue_rng, coil_rng = np.random.default_rng([seed, 1]).spawn(3)
    streams = np.random.default_rng([seed, 2, int(case.post_contrast), case.repeat]).spawn(4)
    timing_rng, motion_rng, noise_rng, fault_rng = streams

    geometry = Geometry.from_spacing((*case.shape, 1), [*np.broadcast_to(case.spacing_mm, 2), 8])
    view = View(draw_anatomy(anatomy_rng, case), geometry, case)
    tissues = draw_relaxation(tissue_rng, case)
    acquisition = acquire(timing_rng, case, tissues)
    signals = (acquisition.signals * tissues.density).astype(np.float32)
    motion, forward = draw_motion(motion_rng, view, acquisition.beats)

    first, second = forward.displacement_mm[:, :, 0].T
    seen, still = view.to_body(view.pixels + first + 1j * second), view.to_body(view.pixels)
    canvas = _paint_under(view, view.anatomy, np.concatenate([seen, still[None]]))
    frames, frame_labels = _photograph(canvas, signals, seen)
    fault_frame = _fault_frame(fault_rng, case, len(frames))
    if fault_frame is not None:
        one = slice(fault_frame, fault_frame + 1)
        if case.fault == Fault.CORRUPT:
            recovered = frames[acquisition.signals[:, Tissue.MYOCARDIUM].argmax()]
            frames[one] = corrupt(fault_rng, view, frames[fault_frame], recovered)
        else:
            other = _paint_under(view, _displaced(fault_rng, view), seen[one])
            frames[one], frame_labels[one] = _photograph(other, signals[one], seen[one])
    frames = frames * coil_shading(coil_rng, view)
    if case.varied:
        frames = artefacts(coil_rng, view, frames)
    frames = _MYOCARDIAL_SIGNAL * receive(noise_rng, view, frames)

    nearest = _nearest(canvas, still)
    labels = canvas.labels[nearest][None].T
    has_ring = case.view in (Subject.SHORT_AXIS, Subject.EXCISED)
    insertions = view.to_image(view.anatomy.insertions()) if has_ring else np.empty(0)
    truth = Truth(
        seed=seed,
        case=case,
        motion=motion,
        forward=forward,
        labels=labels % RIGHT_VENTRICLE,
        frame_labels=frame_labels[:, None].T % RIGHT_VENTRICLE,
        right_ventricle=labels == RIGHT_VENTRICLE,
        tissues=canvas.shares[:, nearest[0], nearest[1]].argmax(axis=0).astype(np.uint8)[None].T,
        tissue_t1_ms={t: float(tissues.t1_ms[t]) for t in Tissue if t is not Tissue.AIR},
        insertions=np.column_stack([insertions.real, insertions.imag]) / geometry.spacing_mm,
        fault_frame=fault_frame,
    )
    series = Series(
        frames[:, None].T,
        geometry,
        acquisition.times_ms,
        Scheme(case.scheme),
        name=f"simulated-{seed}" + "-post" * case.post_contrast,
        source=Source(times_from="simulated", scheme_from="simulated"),
    )
    return Simulation(series, truth)


def _fault_frame(rng: np.random.Generator, case: Case, count: int) -> int | None:
    drawn = int(rng.integers(count))
    frame = drawn if case.fault_frame is None else case.fault_frame
    if not 0 <= frame < count:
        raise InputError(f"fault_frame must be from 0 to {count - 1}, not {frame}")
    return frame if case.fault else None


def _displaced(rng: np.random.Generator, view: View) -> Anatomy:
    """The anatomy that a frame shows when it is taken in another plane, or in systole."""
    anatomy = view.anatomy
    if view.case.fault == Fault.THROUGH_PLANE:
        offset_mm = float(rng.choice([-1, 1])) * rng.uniform(8, 16)
        size = 1 - 0.015 * offset_mm
        return replace(
            anatomy,
            slice_offset_mm=offset_mm,
            cavity_mm=size * anatomy.cavity_mm,
            rv_depth_mm=size**2 * anatomy.rv_depth_mm,
        )
    size = rng.uniform(0.55, 0.75)
    cavity_mm = size * anatomy.cavity_mm
    # The wall gains a fifth in area, as the ventricle also shortens.
    outer_mm = (cavity_mm**2 + 1.2 * (anatomy.outer_mm**2 - anatomy.cavity_mm**2)) ** 0.5
    return replace(
        anatomy,
        cavity_mm=cavity_mm,
        wall_mm=outer_mm - cavity_mm,
        rv_depth_mm=size * anatomy.rv_depth_mm,
    )


def _paint_under(view: View, anatomy: Anatomy, body: Array) -> Canvas:
    """Paint the part of the body that some points reach, on a lattice of half pixels."""
    step_mm = min(view.geometry.spacing_mm) / 2
    s_mm, y_mm = (
        step_mm * np.arange(mm.min() // step_mm - 1, mm.max() // step_mm + 3, dtype=np.float32)
        for mm in (body.real, body.imag)
    )
    return paint(anatomy, s_mm, y_mm, max(view.geometry.spacing_mm))


def _indices(canvas: Canvas, body: Array) -> tuple[Array, Array]:
    step_mm = (canvas.s[-1, 0] - canvas.s[0, 0]) / (canvas.s.size - 1)
    return (body.real - canvas.s[0, 0]) / step_mm, (body.imag - canvas.y[0, 0]) / step_mm


def _nearest(canvas: Canvas, body: Array) -> tuple[Array, ...]:
    return tuple(np.rint(index).astype(np.intp) for index in _indices(canvas, body))


def _photograph(canvas: Canvas, signals: Array, body: Array) -> tuple[Array, Array]:
    """Frames and labels at body points. Tissues mix with their signs, as within a voxel."""
    from scipy.ndimage import map_coordinates

    images = np.tensordot(signals, canvas.shares, 1)
    frames = [
        map_coordinates(image, _indices(canvas, points), order=1)
        for image, points in zip(images, body, strict=True)
    ]
    return np.stack(frames), canvas.labels[_nearest(canvas, body)]
