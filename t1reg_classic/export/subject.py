"""A result with what was measured in it, ready to hand on."""

from collections.abc import Collection
from dataclasses import dataclass

from ..analysis.ecv import Ecv
from ..analysis.segments import Table, segments
from ..io.results import Result
from ..verdict import Verdict


@dataclass(frozen=True, eq=False)
class Subject:
    """What figures and DICOM objects are made from.

    Attributes:
        table: T1 in the slices that have a heart and were not rejected.
        contrast: "native" or "post-contrast"; empty where neither the blood nor the headers tell.
        ecv: With its post-contrast partner, for a native result that has one.
        edited: Whether a reader changed any contour.
    """

    result: Result
    table: Table
    contrast: str = ""
    rejected: Collection[int] = ()
    ecv: Ecv | None = None
    edited: bool = False

    @classmethod
    def of(cls, result: Result) -> "Subject":
        """A result as it was made, with no reader's decisions and no partner."""
        return cls(result, segments(result) if result.has_maps and any(result.hearts) else Table())

    @property
    def slices(self) -> list[int]:
        return [k for k in range(len(self.result.hearts)) if k not in self.rejected]

    def level(self, index: int) -> str:
        heart = self.result.hearts[index]
        return heart.level if heart else ""

    def verdict(self, index: int) -> Verdict:
        """Of the segments that a reader left in, or else the slice's own."""
        rows = [row for row in self.table.rows if row["slice"] == index and row["segment"]]
        verdicts = [row["verdict"] for row in rows if row["verdict"]]
        return Verdict.worst(verdicts or [self.result.meta.quality.slices[index].verdict])
