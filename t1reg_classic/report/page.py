"""report.html: one offline page for a series."""

import base64
import json
import math
from collections.abc import Mapping
from html import escape
from pathlib import Path
from string import Template
from typing import Any

import msgspec
import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from ..io.results import Record
from ..maps import Maps, Status
from ..motion import Motion
from ..series import Series
from . import wording
from .colours import Scale, asset, noise, tissue
from .view import View

# Larger series are shown at every second or third pixel, so that the page still opens quickly.
MOST_SAMPLES = 2**24
_MOTION_STEP = 4


def write_page(
    path: Path,
    record: Mapping[str, Any],
    before: Series | None,
    after: Series,
    motion: Motion | None,
    maps_before: Maps | None,
    maps: Maps | None,
) -> None:
    """`record` is the result's result.json. What is None is left off the page."""
    meta = msgspec.convert(record, Record)
    step = math.ceil(math.sqrt(after.frames.size / MOST_SAMPLES))
    data = _images(before, after, motion, maps_before, maps, step)
    qualities = record["quality"]["slices"]
    for shown, quality in zip(data["slices"], qualities, strict=False):
        shown |= {"verdict": quality["verdict"], "suspects": quality["suspect_frames"]}
    data["first_slice"] = wording.worst_slice(record)
    data["excluded"] = record["settings"]["fit"]["exclude"]
    absent = {"no-pair": before, "no-motion": motion, "no-fit": maps}
    page = Template(asset("page.html")).substitute(
        name=escape(record["name"]),
        summary=escape(wording.summary(meta)),
        classes=" ".join(name for name, part in absent.items() if part is None),
        after=" after correction" if motion else "",
        verdicts="\n".join(_verdicts(record, step)),
        settings="\n".join(
            f"<dt>{escape(name)}</dt><dd>{escape(value)}</dd>"
            for name, value in wording.settings(meta).items()
        ),
        citations="\n".join(f"<li>{escape(line)}</li>" for line in wording.citations(meta)),
        css=asset("page.css"),
        script=asset("charts.js") + asset("page.js"),
        data=json.dumps(data, allow_nan=False).replace("<", "\\u003c"),
    )
    path.write_text(page, encoding="utf-8")


def _verdicts(record: Mapping[str, Any], step: int) -> list[str]:
    def box(tone: str, title: str, lines: list[str], command: str | None = None) -> str:
        items = [escape(line) for line in lines]
        if command:
            items.append(f"In the folder that holds this result: <code>{escape(command)}</code>")
        listed = "".join(f"<li>{item}</li>" for item in items)
        return f'<div class="verdict {tone}"><strong>{title}</strong><ul>{listed}</ul></div>'

    boxes = [
        box(escape(verdict), escape(title), lines)
        for verdict, title, lines in wording.verdicts(record)
    ]
    if command := record["quality"]["refit_command"]:
        boxes.append(box("note", "To refit without the suspect frames", [], command))
    notes = [*record["notes"]]
    if step > 1:
        notes.append(f"This page shows one pixel in {step} along each axis; the files hold all.")
    return [*boxes, box("note", "Note", notes)] if notes else boxes


def _images(
    before: Series | None,
    after: Series,
    motion: Motion | None,
    maps_before: Maps | None,
    maps: Maps | None,
    step: int,
) -> dict[str, Any]:
    view = View.of(after.geometry)

    def pack(array: NDArray[Any], n_bytes: int) -> dict[str, Any]:
        stack = array.reshape(*array.shape[:3], -1, order="F")
        return _pack(view.turn(stack)[..., ::step, ::step], n_bytes)

    frames, body = after.real_frames(), tissue(after.frames)
    arrays = {"after": pack(frames, 2)}
    if before:
        arrays["before"] = pack(before.real_frames(), 2)
    if maps_before:
        arrays["t1_before"] = pack(maps_before.t1_ms, 3)
    if maps:
        fine = {"t1": maps.t1_ms, "r_squared": maps.r_squared, "t1_star": maps.t1_star_ms}
        fine |= {"sd": maps.t1_sd_ms, "a": maps.a, "b": maps.b}
        arrays |= {name: pack(image, 3) for name, image in fine.items()}
        arrays |= {"status": pack(maps.status, 2), "noise": pack(noise(body, maps), 2)}
    if motion:
        coarse = slice(_MOTION_STEP // 2, None, _MOTION_STEP)
        field = motion.displacement_mm[coarse, coarse]
        arrays["motion"] = _pack(view.turn(np.hypot(field[..., 0], field[..., 1])), 2)

    slices = []
    for index in range(after.n_slices):
        times = None if after.times_ms is None else after.times_ms[index]
        sample = np.nan_to_num(np.abs(frames[::4, ::4, index]))
        white = np.percentile(sample, 97, axis=(0, 1))  # fat may saturate, so that the wall shows
        order = range(after.n_frames) if times is None else np.argsort(times, kind="stable")
        slices.append(
            {
                "times_ms": None if times is None else [t if t < np.inf else None for t in times],
                "order": [int(frame) for frame in order],
                "white": np.where(white > 0, white, 1).tolist(),
                "motion_mm": motion and _mean_motion_mm(motion, body, index),
                "start": (view.place(_middle(body[:, :, index], maps, index)) // step).tolist(),
                "verdict": "",
                "suspects": [],
            }
        )
    scale = Scale.for_t1(maps.t1_ms[body] if maps else [])
    indices = [range(n)[::way][::step] for n, way in zip(view.size, view.steps, strict=True)]
    return {
        "arrays": arrays,
        "slices": slices,
        "size": [len(along) for along in indices],
        "size_mm": view.size_mm,
        "axes": view.axes,
        "indices": [list(along) for along in indices],
        "edges": view.edges,
        "signed": after.signed,
        "scheme": after.scheme,
        "lipari": scale.table.tolist(),
        "t1_top_ms": scale.top,
        "statuses": {int(status): status.name.lower().replace("_", " ") for status in Status},
    }


def _mean_motion_mm(motion: Motion, body: NDArray[np.bool_], index: int) -> list[float]:
    field = motion.displacement_mm[::_MOTION_STEP, ::_MOTION_STEP, index]
    inside = body[::_MOTION_STEP, ::_MOTION_STEP, index]
    return (np.linalg.norm(field[inside], axis=-1).sum(axis=0) / max(inside.sum(), 1)).tolist()


def _middle(body: NDArray[np.bool_], maps: Maps | None, index: int) -> NDArray[Any]:
    """A pixel to mark at first: the well-fitted one that is nearest the middle of the body."""
    good = np.argwhere(body & (maps.r_squared[:, :, index] > 0.98) if maps else body)
    if not good.size:
        return np.array(body.shape) // 2
    return good[np.square(good - good.mean(axis=0)).sum(axis=1).argmin()]


def _pack(array: NDArray[Any], n_bytes: int) -> dict[str, Any]:
    """The leading bytes of each float32, a plane each, deflated. Two keep 0.4%, three 0.002%."""
    bits = np.ascontiguousarray(array, "<f4").view("<u4") + np.uint32(1 << (31 - 8 * n_bytes))
    planes = bits.reshape(-1, 1).view(np.uint8).T[::-1][:n_bytes]
    packed = isal_zlib.compress(np.ascontiguousarray(planes), 1)
    return {"shape": array.shape, "bytes": base64.b64encode(packed).decode()}
