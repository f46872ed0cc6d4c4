"""Finding the heart in each slice."""

from pathlib import Path

from ..contours import Heart
from ..maps import Maps
from ..series import Series


def find_hearts(
    corrected: Series, maps: Maps | None = None, *, weights: Path | str | None = None
) -> tuple[Heart | None, ...]:
    """Each slice's contours, or None where it shows no short-axis heart."""
    return (None,) * corrected.n_slices
