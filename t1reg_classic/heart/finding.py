"""Finding the heart in each slice.

One network looks three times: at the whole slice, at the likeliest ventricle from close by, and at
its mirror image. The close looks give the contours, and their disagreement is part of the doubt.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from ..contours import Contour, Heart, as_points, level_at
from ..errors import InputError
from ..geometry import Geometry
from ..scale import subject_scale
from ..series import Series
from ..threads import thread_count
from . import tracing
from .orientation import anterior_lead
from .patches import CHANNELS, CLOSE_RADIUS, SIDE, Array, Patch, channels_of
from .tracing import Look, Output, Ring

SHIPPED = Path(__file__).with_name("contours.onnx")

# In coarser pixels an apex is too small to see, so a wider field takes a larger patch.
_COARSEST_MM, _LARGEST_SIDE = 4.2, 256
# Where the quick look finds no heart, a finer one may: it costs as much as three.
_FINER = 1.7
_CANDIDATES, _LEAST_PEAK = 3, 0.1
# A ring that the quick look missed, or with no right ventricle, may well be a stomach or a vial.
_LEAST_EVIDENCE, _LEAST_UNUSUAL_EVIDENCE = 0.7, 0.8
# The network sees no sizes, yet a ventricle that is small for mid-cavity lies nearer the apex.
_MID_RADIUS_MM, _POSITION_PER_LOG_RADIUS = 32, -0.3
# A lone slice is mostly planned at mid-cavity, so another level needs clear signs.
_TRUST_IN_POSITION = 0.75
# In pixels: any thinner, and the wall's labels could leave a gap.
_THINNEST_WALL, _SMALLEST_CAVITY = 1.5, 0.8
# The contours' mean distance from the true ones, by benchmarks/contours.py.
_ERROR_PER_BLUR = 0.55
# A true affine that gives a lead of this size multiplies the odds of its order by e.
_LEAD_PER_LOG_ODDS = 0.05


def find_hearts(
    corrected: Series, *, weights: Path | str | None = None
) -> tuple[Heart | None, ...]:
    """Each slice's contours, or None where it shows no short-axis heart.

    Args:
        corrected: Frames that are aligned already, of any scheme, with or without times.
        weights: A network that `training.contours.fine_tune` wrote, in place of the shipped one.
    """
    session = open_network(weights)
    times = [None] * corrected.n_slices if corrected.times_ms is None else corrected.times_ms
    return tuple(
        _find(session, channels_of(corrected.frames[:, :, index], times_ms), corrected.geometry)
        for index, times_ms in enumerate(times)
    )


def open_network(weights: Path | str | None = None) -> Any:
    """The ONNX Runtime session of these weights. Other files are refused."""
    path = Path(weights or SHIPPED)
    if not path.is_file():
        raise InputError(f"{path}: there is no such file of contour weights")
    return _session(path.resolve(), path.stat().st_mtime_ns, thread_count())


@lru_cache(maxsize=2)
def _session(path: Path, _modified: int, threads: int) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    # Spinning would take the cores from the next slice's registration.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    refusal = f"{path} holds no contour weights; give the .onnx file that their training wrote"
    try:
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no other base
        raise InputError(refusal) from error
    ends = (*session.get_inputs(), *session.get_outputs())
    if [end.shape[1:2] for end in ends] != [[CHANNELS], [len(Output)]]:
        raise InputError(refusal)
    return session


def _find(session: Any, channels: Array, geometry: Geometry) -> Heart | None:
    def look(patch: Patch, mirrored: bool = False) -> Look:
        def turned(images: Array) -> Array:
            return images[:, ::-1, ::-1].transpose(0, 2, 1) if mirrored else images

        images = turned(patch.sample(channels, geometry.spacing_mm))
        (outputs,) = session.run(None, {"frames": np.ascontiguousarray(images[None])})
        return Look(patch, np.ascontiguousarray(turned(outputs[0])))

    quick, finer = (_whole_slice(geometry, zoom) for zoom in (1, _FINER))
    wholes = (look(patch, mirrored=patch is finer) for patch in (quick, finer))
    for whole, centre, radius_mm in chain.from_iterable(map(_candidates, wholes)):
        first = look(Patch(centre, radius_mm / CLOSE_RADIUS))
        if first.patch.read(first.ventricle, np.array(centre)) < _LEAST_PEAK:
            continue
        centre, radius_mm = first.disc(centre, radius_mm)
        centre_of_cavity = first.cavity_centre(centre, radius_mm)
        ring = tracing.trace_ring(first, centre_of_cavity, radius_mm)
        # The second look leans towards the right ventricle, to hold all of it.
        centre += 0.5 * radius_mm * np.exp(1j * tracing.septum_of([first], ring)[0])
        second = look(Patch(centre, radius_mm / CLOSE_RADIUS), mirrored=True)
        rings = ring, tracing.trace_ring(second, centre_of_cavity, radius_mm)
        heart = _heart((whole, first, second), rings, geometry)
        from_afar = whole.patch.read(whole.ventricle, ring.points(ring.inner)).mean()
        evidence = np.mean([ring.certainty for ring in rings]) * np.sqrt(from_afar)
        is_usual = heart.right_ventricle and whole.patch == quick
        if evidence >= (_LEAST_EVIDENCE if is_usual else _LEAST_UNUSUAL_EVIDENCE):
            return heart
    return None


def _whole_slice(geometry: Geometry, zoom: float) -> Patch:
    """The slice fills the patch whatever its pixel size, so a mouse looks as large as a human."""
    shape, spacing_mm = np.array(geometry.shape[:2]), geometry.spacing_mm
    field_mm = (shape * spacing_mm).max()
    needed = field_mm / (_COARSEST_MM * subject_scale(geometry.shape, spacing_mm))
    side = 16 * int(np.ceil(zoom * np.clip(needed, SIDE, _LARGEST_SIDE) / 16))
    return Patch(complex(*((shape - 1) / 2 * spacing_mm)), field_mm / side, side)


def _candidates(whole: Look) -> Iterator[tuple[Look, complex, float]]:
    """The centres and radii of what may be a left ventricle, the likeliest first."""
    patch, offsets = whole.patch, whole.patch.offsets_mm
    points = patch.centre + offsets[:, None] + 1j * offsets
    blur = np.exp(-(((offsets[:, None] - offsets) / (4 * patch.step_mm)) ** 2))
    blur /= blur.sum(axis=1).max()
    peaks = blur @ whole.ventricle @ blur
    for _ in range(_CANDIDATES):
        if peaks.max() < _LEAST_PEAK:
            return
        peak = complex(points.flat[peaks.argmax()])
        centre, radius_mm = whole.disc(peak, 10 * patch.step_mm)
        yield whole, centre, radius_mm
        peaks[np.abs(points - peak) < 1.5 * radius_mm + 4 * patch.step_mm] = 0


def _heart(looks: tuple[Look, Look, Look], rings: tuple[Ring, Ring], geometry: Geometry) -> Heart:
    def in_voxels(points: Array) -> Contour:
        return as_points(np.column_stack([points.real, points.imag]) / geometry.spacing_mm)

    ring = _agreed(*rings, max(geometry.spacing_mm))
    septum, span = tracing.septum_of(looks[1:], ring)
    first, second = in_voxels(ring.on_epicardium(septum + np.array([-0.5, 0.5]) * span))
    chances = np.clip([tracing.anterior_first(look, ring, septum) for look in looks], 1e-3, 0.999)
    log_odds = np.log(chances / (1 - chances)).mean()
    log_odds += (anterior_lead(geometry, first, second) or 0) / _LEAD_PER_LOG_ODDS
    size = ring.outer.mean() / (_MID_RADIUS_MM * subject_scale(geometry.shape, geometry.spacing_mm))
    position = float(np.mean([tracing.position_of(look, ring) for look in looks]))
    position += _POSITION_PER_LOG_RADIUS * np.log(size)
    return Heart(
        endocardium=in_voxels(ring.points(ring.inner)[::2]),
        epicardium=in_voxels(ring.points(ring.outer)[::2]),
        rv_anterior=first if log_odds > 0 else second,
        rv_inferior=second if log_odds > 0 else first,
        right_ventricle=in_voxels(tracing.trace_right_ventricle(looks[2], ring, septum)),
        level=level_at(max(0.5 + _TRUST_IN_POSITION * (position - 0.5), 0)),
        contour_doubt_mm=round(_ERROR_PER_BLUR * ring.blur_mm, 3),
        swap_chance=round(float(1 / (1 + np.exp(abs(log_odds)))), 4),
    )


def _agreed(one: Ring, other: Ring, pixel_mm: float) -> Ring:
    """The mean of two rings about one centre, thick enough to be closed on the slice's grid."""
    inner, outer = (one.inner + other.inner) / 2, (one.outer + other.outer) / 2
    inner = np.minimum(inner, (inner + outer - _THINNEST_WALL * pixel_mm) / 2)
    inner = np.maximum(inner, _SMALLEST_CAVITY * pixel_mm)
    outer = np.maximum(outer, inner + _THINNEST_WALL * pixel_mm)
    apart_mm = np.abs([one.inner - other.inner, one.outer - other.outer]).mean()
    blur_mm = float((one.blur_mm + other.blur_mm + apart_mm) / 2)
    return replace(one, inner=inner, outer=outer, blur_mm=blur_mm)
