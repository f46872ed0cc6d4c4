"""The table of vendors. Supporting another vendor or private tag is one more entry."""

import math
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple


class Private(NamedTuple):
    """A private tag, found through its creator, whichever block that has reserved.

    Roles:
        time: The frame's time in ms. These are tried before the standard tags, in this order.
        frame: A sequence in which an enhanced image keeps each frame's private tags.
        scale: A magnitude is comparable after division by RescaleSlope and by this.
        gain: A receiver gain whose step is unknown, so it must be equal in all frames.
        part: 0 for magnitude, 1 for phase, 2 for real and 3 for imaginary.
        pulse: INV or SAT where a pulse prepares the signal.
    """

    group: int
    element: int
    creator: str
    vr: str
    role: Literal["time", "frame", "scale", "gain", "part", "pulse"]


@dataclass(frozen=True, eq=False)
class Vendor:
    """What is particular to one maker's scanners.

    Attributes:
        pattern: Finds it in Manufacturer, or in ImageType where that was removed.
        radians_per_unit: The units that its phase images come in.
        molli_name: A pattern for the name of a product MOLLI that does not say so.
        molli_increment_ms: What that MOLLI adds to the first time of each further inversion.
    """

    name: str
    pattern: str
    tags: tuple[Private, ...] = ()
    radians_per_unit: tuple[float, ...] = ()
    molli_name: str | None = None
    molli_increment_ms: float | None = None

    def label(self, tag: Private) -> str:
        return f"{self.name} ({tag.group:04X},{tag.element:04X})"

    def labels(self, role: str) -> list[str]:
        return [self.label(tag) for tag in self.tags if tag.role == role]


VENDORS = (
    Vendor(
        "Siemens",
        r"siemens",
        (
            Private(0x0021, 0x11FE, "SIEMENS MR SDI 02", "SQ", "frame"),
            Private(0x0021, 0x1189, "SIEMENS MR SDI 02", "FD", "time"),
        ),
        radians_per_unit=(math.pi / 4096, math.pi / 2048),  # with and without its rescaling
        molli_name=r"t1 ?map (long|short) ?t1",
        molli_increment_ms=80,
    ),
    Vendor(
        "Philips",
        r"philips|\bm_(ir|se|ffe)\b",
        (
            Private(0x2005, 0x140F, "Philips MR Imaging DD 005", "SQ", "frame"),
            Private(0x2005, 0x1572, "Philips MR Imaging DD 006", "FL", "time"),
            Private(0x2005, 0x100E, "Philips MR Imaging DD 001", "FL", "scale"),
            Private(0x2001, 0x101C, "Philips Imaging DD 001", "CS", "pulse"),
        ),
        radians_per_unit=(1e-3,),
    ),
    Vendor(
        "GE",
        r"^ge\b",
        (
            Private(0x0043, 0x102F, "GEMS_PARM_01", "SS", "part"),
            Private(0x0019, 0x1095, "GEMS_ACQU_01", "SS", "gain"),
            Private(0x0019, 0x1096, "GEMS_ACQU_01", "SS", "gain"),
        ),
        radians_per_unit=(1e-3,),
    ),
)
UNKNOWN = Vendor("", "")

# Older Siemens research sequences write these into ImageComments.
COMMENT_TIME = r"TIeff\s*[=:]?\s*(\d+(?:\.\d+)?)\s*ms"
COMMENT_T2_PREPARATION = r"(?i)T2[ _-]?p(?:rep)?[a-z. ]*[=:]?\s*0*[1-9]"


@lru_cache(maxsize=256)
def vendor_of(text: str) -> Vendor:
    return next((v for v in VENDORS if re.search(v.pattern, text, re.IGNORECASE)), UNKNOWN)
