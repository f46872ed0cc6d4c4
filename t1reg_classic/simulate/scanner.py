"""What the scanner adds: coil shading, noise, phase and artefacts. Frames are (frames, Y, X)."""

import numpy as np

from .canvas import Array, Draw, heading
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


def artefacts(rng: np.random.Generator, view: View, frames: Array) -> Array:
    """Off-resonance bands, fold-over, and a matrix that blurs and leaves dark rims."""
    draw = Draw(rng, varied=True)
    bowl = np.abs(view.pixels - view.origin - draw((0, 50)) * heading(draw((0, 7)))) ** 2
    cycles = bowl / draw((90, 260)) ** 2 + _slope(rng, view) / draw((200, 900))
    band = np.exp(-((np.cos(np.pi * cycles) / draw((0.08, 0.3))) ** 2))
    frames = frames * (1 - draw.sometimes(0.5, 0.3, 1) * band)
    axis = int(rng.integers(1, 3))
    folded = np.roll(frames, int(frames.shape[axis] * draw((0.3, 0.7))), axis)
    spectrum = np.fft.rfft2(frames + draw.sometimes(0.25, 0, 0.1) * folded)
    # In cycles a pixel, of which the grid holds up to 0.5.
    limits, softness = rng.uniform(0.26, 0.6, 2), draw((0.01, 0.12))
    rows, columns = np.fft.fftfreq(frames.shape[1])[:, None], np.fft.rfftfreq(frames.shape[2])
    for frequency, limit in zip((rows, columns), limits, strict=True):
        spectrum *= np.clip((limit - np.abs(frequency)) / softness + 0.5, 0, 1)
    return np.fft.irfft2(spectrum, frames.shape[1:])


def _slope(rng: np.random.Generator, view: View) -> Array:
    """Each pixel's distance from the heart, in mm along a random direction."""
    return ((view.pixels - view.origin) * heading(rng.uniform(0, 2 * np.pi))).real


def receive(rng: np.random.Generator, view: View, signal: Array) -> Array:
    """Complex frames, or their magnitude, whose noise is then Rician."""
    noise = rng.standard_normal((2, *signal.shape), np.float32)
    # Zero filling and filters make neighbours share some noise.
    shared = rng.uniform(0, 0.6)
    for axis in (2, 3):
        noise += shared * np.roll(noise, 1, axis)
    noise /= (1 + shared**2) * view.case.snr
    if view.case.varied:
        # Parallel imaging, and evening out the shading, make some parts noisier than the heart.
        noise *= np.exp(rng.uniform(0, 0.6) * np.tanh(_slope(rng, view) / 60))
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
