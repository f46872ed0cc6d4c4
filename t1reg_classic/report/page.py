"""report.html: one offline page for a series."""

import base64
import math
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray
from PIL import ImageDraw

from ..errors import as_flags
from ..io.results.record import refit_command
from ..maps import Status
from ..pictures.colours import TONES, Scale
from ..pictures.drawing import enlarge
from . import wording
from .scene import Scene
from .templates import render

# Larger series are shown at every second or third pixel, so that the page still opens quickly.
MOST_SAMPLES = 2**24
_MOTION_STEP = 4
_OVERVIEW = 256
# As many as the page shows; other maps have 12.
_BITS = {"t1": 16, "t1_before": 15, "after": 8, "before": 7, "status": 8, "noise": 8}


def write_page(path: Path, scene: Scene) -> None:
    result, record = scene.result, scene.result.meta
    step = math.ceil(math.sqrt(scene.after.frames.size / MOST_SAMPLES))
    notes = list(record.notes)
    if step > 1:
        notes.append(f"This page shows one pixel in {step} along each axis; the files hold all.")
    page = render(
        "page.html",
        record=record,
        wording=wording,
        as_flags=as_flags,
        notes=notes,
        refit=refit_command(Path(record.name), record.quality.refit_exclude),
        pair=scene.before is not None,
        moved=record.motion.method is not None,
        fitted=result.has_maps,
        scanner=result.scanner_t1_ms is not None,
        tables=scene.table.slices,
        overviews=_overviews(scene),
        data=_data(scene, step),
    )
    path.write_text(page, encoding="utf-8")


def _data(scene: Scene, step: int) -> dict[str, Any]:
    """What page.js draws."""
    view, after, record = scene.view, scene.after, scene.result.meta
    indices = [
        range(scene.window[axis].start, scene.window[axis].stop)[::way][::step]
        for axis, way in zip(view.axes, view.steps, strict=True)
    ]
    return {
        "arrays": _arrays(scene, step),
        "slices": [_slice(scene, index, step) for index in range(after.n_slices)],
        "first_slice": scene.worst_slice,
        "excluded": record.fit.exclude,
        "size": [len(along) for along in indices],
        "step": step,
        "size_mm": view.size_mm,
        "axes": view.axes,
        "indices": [list(along) for along in indices],
        "edges": view.edges,
        "signed": after.signed,
        "scheme": after.scheme,
        "lipari": scene.scale.table.tolist(),
        "t1_top_ms": scene.scale.top,
        "tones": TONES,
        "statuses": {int(status): status.name.lower().replace("_", " ") for status in Status},
    }


def _arrays(scene: Scene, step: int) -> dict[str, Any]:
    result, window = scene.result, scene.window
    images: dict[str, NDArray[Any] | None] = {
        "after": scene.after.real_frames(),
        "before": scene.uncorrected.real_frames() if scene.uncorrected else None,
        "t1_before": scene.t1_before_ms,
    }
    if result.has_maps:
        maps = result.maps
        whole = {"t1": maps.t1_ms, "sd": maps.t1_sd_ms, "r_squared": maps.r_squared}
        whole |= {"t1_star": maps.t1_star_ms, "a": maps.a, "b": maps.b}
        images |= {name: image[window] for name, image in whole.items()}
        images |= {"status": maps.status[window], "noise": scene.air}
    if result.scanner_t1_ms is not None:
        images["scanner"] = result.scanner_t1_ms[window]
    arrays = {}
    for name, image in images.items():
        if image is not None:
            turned = scene.view.turn(image if image.ndim == 4 else image[..., None])
            arrays[name] = _pack(turned[..., ::step, ::step], _BITS.get(name, 12))
    if result.meta.motion.method:
        arrays["motion"] = _pack(scene.view.turn(_motion_mm(scene, slice(None))), 8)
    return arrays


def _slice(scene: Scene, index: int, step: int) -> dict[str, Any]:
    after, quality = scene.after, scene.result.meta.quality.slices[index]
    times = None if after.times_ms is None else after.times_ms[index]
    sample = np.nan_to_num(np.abs(after.frames[::4, ::4, index]))
    white = np.percentile(sample, 97, axis=(0, 1))  # fat may saturate, so that the wall shows
    order = range(after.n_frames) if times is None else np.argsort(times, kind="stable")
    motion_mm = _motion_mm(scene, index)
    inside = scene.body[::_MOTION_STEP, ::_MOTION_STEP, index]
    lines, marks = scene.overlays[index]
    return {
        "times_ms": None if times is None else _finite(times),
        "repetition_ms": None
        if after.repetition_ms is None
        else _finite(after.repetition_ms[index]),
        "order": [int(frame) for frame in order],
        "white": np.where(white > 0, white, 1).tolist(),
        "motion_mm": (motion_mm[inside].sum(axis=0) / max(int(inside.sum()), 1)).tolist(),
        "start": [int(at // step) for at in scene.place(_first_point(scene, index))],
        "verdict": quality.verdict,
        "suspects": quality.suspect_frames,
        "lines": [vars(line) for line in lines],
        "marks": [vars(mark) for mark in marks],
    }


def _finite(times_ms: NDArray[Any]) -> list[float | None]:
    """JSON has no infinity."""
    return [time if time < np.inf else None for time in times_ms.tolist()]


def _motion_mm(scene: Scene, slices: int | slice) -> NDArray[np.float32]:
    field = scene.result.motion.displacement_mm[*scene.window, slices][
        ::_MOTION_STEP, ::_MOTION_STEP
    ]
    return np.hypot(field[..., 0], field[..., 1])


def _first_point(scene: Scene, index: int) -> NDArray[Any]:
    """The middle of the least certain segment, or else a well-fitted pixel amid the body."""
    good = scene.body[:, :, index]
    if scene.result.has_maps:
        good = good & (scene.result.maps.r_squared[*scene.window, index] > 0.98)
    if measured := scene.measured(index):
        rated = zip(measured.regions, measured.rows, strict=True)
        doubt = {region: row["t1_uncertainty_ms"] or 0 for region, row in rated if region.segment}
        good = max(doubt, key=doubt.__getitem__).pixels[scene.window] if doubt else good
    pixels = np.argwhere(good if good.any() else ~good)
    return scene.origin + pixels[np.square(pixels - pixels.mean(axis=0)).sum(axis=1).argmin()]


def _overviews(scene: Scene) -> list[str]:
    """Each whole slice as a JPEG, with the window marked; none if the window is the whole."""
    view, pictures = scene.whole_view, []
    if scene.view.size == view.size:
        return []
    corners = view.place(np.transpose([[part.start, part.stop - 1] for part in scene.window]))
    for index in range(scene.after.n_slices):
        frames = scene.result.corrected.frames[:, :, index]
        image = np.nan_to_num(view.turn(np.fmax.reduce(np.abs(frames), axis=-1)))
        scale = Scale.grey(float(np.percentile(image[::4, ::4], 98)) or 1, "")
        panel = enlarge(scale.paint(image), view.size_mm, _OVERVIEW)
        box = np.sort(corners + 0.5, axis=0) * np.divide(panel.size, view.size)
        ImageDraw.Draw(panel).rectangle(box.ravel().tolist(), outline=TONES["heart"])
        panel.save(file := BytesIO(), "JPEG", quality=80)
        pictures.append(base64.b64encode(file.getvalue()).decode())
    return pictures


def _pack(array: NDArray[Any], bits: int) -> dict[str, Any]:
    """Signed square roots in whole steps from `low`, 0 for NaN, as differences, deflated."""
    values = np.ascontiguousarray(array, np.float32)
    roots = np.copysign(np.sqrt(np.abs(values)), values)
    low, high = (float(end.reduce(roots, axis=None, initial=0)) for end in (np.fmin, np.fmax))
    step = (high - low) / (2**bits - 2) or 1
    codes = np.fmax((roots - low) / step + 1.5, 0).astype("u1" if bits <= 8 else "<u2")
    codes.reshape(-1)[1:] -= codes.reshape(-1)[:-1].copy()  # neighbours are alike
    planes = np.ascontiguousarray(codes.reshape(-1, 1).view(np.uint8).T)
    packed = base64.b64encode(isal_zlib.compress(planes, 1)).decode()
    return {"shape": array.shape, "low": low, "step": step, "bytes": packed}
