"""Colour scales."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

# Of contours and of verdicts, on any map.
TONES = {
    "heart": "#00d9a6",
    "right": "#2f9bff",
    "pass": "#ebedf0",
    "review": "#ffd21f",
    "fail": "#ff3b30",
}


@cache
def lipari() -> NDArray[np.uint8]:
    """The Lipari table, (256, 3)."""
    text = (files(__package__) / "lipari.txt").read_text(encoding="utf-8")
    lines = [line for line in text.splitlines() if not line.startswith("#")]
    return np.frombuffer(bytes.fromhex(" ".join(lines)), np.uint8).reshape(-1, 3)


@dataclass(frozen=True, eq=False)
class Scale:
    """Colours for values from zero to `top`. Black is kept for pixels that have no value."""

    table: NDArray[np.uint8]
    top: float
    label: str

    @classmethod
    def for_t1(cls, t1_ms: ArrayLike) -> Self:
        """Lipari with the log-like spacing of Fuderer et al. (Magn Reson Med 2025;93:490).

        There are only two ranges, for native and post-contrast tissue, so that maps compare.
        """
        values = np.asarray(t1_ms)
        values = values[np.isfinite(values)]
        top = 1000.0 if values.size and np.percentile(values, 90) < 950 else 2000.0
        x = np.e * (np.arange(256) + 0.5) / 256
        position = np.where(x < 1, x, 1 + np.log(x)) / 2
        return cls(lipari()[(256 * position).astype(int)], top, "T1, ms")

    @classmethod
    def for_ecv(cls) -> Self:
        return cls(lipari(), 80.0, "ECV, %")

    @classmethod
    def grey(cls, top: float, label: str) -> Self:
        return cls(np.arange(256, dtype=np.uint8)[:, None].repeat(3, axis=1), top, label)

    def paint(self, values: ArrayLike) -> NDArray[np.uint8]:
        """RGB along a new last axis."""
        index = np.nan_to_num(np.clip(np.multiply(values, 256 / self.top), 0, 255), nan=256)
        return np.vstack([self.table, np.zeros(3, np.uint8)]).take(index.astype(np.intp), axis=0)


def noise(body: NDArray[np.bool_], r_squared: NDArray[Any]) -> NDArray[np.bool_]:
    """Air and lung, whose random T1 distracts. Dark tissue that fits well is not among them."""
    good = r_squared > 0.98
    # Noise fits well here and there by chance; tissue does so throughout 5 x 5 pixels.
    count: Any = np.pad(body | good, ((2, 2), (2, 2), (0, 0)), mode="edge").astype(np.uint8)
    for axis in (0, 1):
        count = sum(np.moveaxis(sliding_window_view(count, 5, axis), -1, 0))
    return ~body & ~(good & (count > 18))
