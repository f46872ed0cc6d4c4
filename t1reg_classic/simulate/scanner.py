"""What the scanner adds: coil shading, noise, phase and artefacts. Frames are (frames, Y, X)."""

import numpy as np

from .anatomy import Array
from .movement import View


def coil_shading(rng: np.random.Generator, view: View) -> Array:
    """Brightest at the chest wall, and 1 at the heart. It stays put while the organs move."""
    body = view.to_body(view.pixels)
    depth, reach_mm = view.anatomy.depth(body), rng.uniform(45, 90)
    floor, tilt_per_mm = rng.uniform(0.05, 0.8), rng.uniform(-1, 1) / 400

    def gain(depth_mm: Array) -> Array:
        front = np.exp(-np.maximum(depth_mm, -25) / reach_mm)
        back = np.exp(np.minimum(depth_mm - view.anatomy.thorax_mm, 25) / reach_mm)
        return floor + (1 - floor) * (front + 0.5 * back)

    shading = gain(depth) * np.exp(tilt_per_mm * body.real)
    return shading / float(gain(np.array(view.anatomy.chest_mm)))


def receive(rng: np.random.Generator, view: View, signal: Array) -> Array:
    """Complex frames, or their magnitude, whose noise is then Rician."""
    noise = rng.standard_normal((2, *signal.shape), np.float32)
    # Zero filling and filters make neighbours share some noise.
    shared = rng.uniform(0, 0.6)
    for axis in (2, 3):
        noise += shared * np.roll(noise, 1, axis)
    noise /= (1 + shared**2) * view.case.snr
    frames = signal + noise[0] + 1j * noise[1]
    if not view.case.phase:
        return np.abs(frames)
    slope_per_mm = complex(*rng.normal(0, 0.015, 2))
    return frames * np.exp(1j * (rng.uniform(0, 7) + (view.pixels * slope_per_mm).real))


def corrupt(rng: np.random.Generator, view: View, frame: Array, recovered: Array) -> Array:
    """One frame with a spike's stripes, with ghosts, or with a band of lost signal."""
    points, kind = view.pixels - view.origin, rng.integers(3)
    across_mm = (points * complex(np.exp(1j * rng.uniform(0, np.pi)))).real
    if kind == 0:
        return frame + rng.uniform(0.3, 0.8) * np.cos(2 * np.pi * across_mm / rng.uniform(6, 25))
    if kind == 1:
        axis = int(rng.integers(2))
        ghost = np.roll(recovered, int(frame.shape[axis] * rng.uniform(0.15, 0.5)), axis)
        return frame + rng.uniform(0.3, 0.6) * ghost
    band = np.exp(-(((across_mm - rng.uniform(-15, 15)) / rng.uniform(15, 40)) ** 2))
    return frame * (1 - rng.uniform(0.7, 1) * band)
