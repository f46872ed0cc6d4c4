"""A result with what was measured in it, ready to hand on."""

from collections.abc import Collection
from dataclasses import dataclass

from ..analysis.contrast import Contrast, contrast_of
from ..analysis.ecv import Ecv
from ..analysis.segments import Table, segments
from ..io.results import Result
from ..verdict import Verdict


@dataclass(frozen=True, eq=False)
class Subject:
    """What figures and DICOM objects are made from.

    Attributes:
        table: T1 in the slices that have a heart and were not rejected.
        contrast: Empty where neither the blood nor the headers tell.
        ecv: Of a native result, with each post-contrast one that some slice is paired with.
        edited: Whether a reader changed any contour.
    """

    result: Result
    table: Table
    contrast: Contrast = ""
    rejected: Collection[int] = ()
    ecv: tuple[Ecv, ...] = ()
    edited: bool = False

    @classmethod
    def of(cls, result: Result) -> Subject:
        """A result as it was made, with no reader's decisions and no partner."""
        table = segments(result) if result.has_maps and any(result.hearts) else Table()
        return cls(result, table, contrast_of(result))

    @property
    def slices(self) -> list[int]:
        return [k for k in range(len(self.result.hearts)) if k not in self.rejected]

    @property
    def phase(self) -> str:
        return "post-contrast" if self.contrast == "post" else self.contrast

    def level(self, index: int) -> str:
        levels = (p.placed.level for p in self.table.slices if p.placed.slice_index == index)
        return next(filter(None, levels), "")

    def verdict(self, index: int) -> Verdict:
        """Of the segments that a reader left in, or else the slice's own."""
        rows = [row for row in self.table.rows if row["slice"] == index and row["segment"]]
        verdicts = [row["verdict"] for row in rows if row["verdict"]]
        return Verdict.worst(verdicts or [self.result.meta.quality.slices[index].verdict])
