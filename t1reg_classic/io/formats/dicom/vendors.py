"""Everything that is particular to a vendor. Supporting another tag is one more row."""

from typing import Literal, NamedTuple


class Private(NamedTuple):
    """A private tag, found through its creator, whichever block that has reserved.

    Roles:
        time: The frame's time in ms. These are tried before the standard tags, in this order.
        frame: A sequence in which an enhanced image keeps each frame's private tags.
        gain: A magnitude is comparable after division by RescaleSlope and by this.
        part: 0 for magnitude, 1 for phase, 2 for real and 3 for imaginary.
        pulse: INV or SAT where a pulse prepares the signal.
    """

    vendor: str
    group: int
    element: int
    creator: str
    vr: str
    role: Literal["time", "frame", "gain", "part", "pulse"]

    @property
    def label(self) -> str:
        return f"{self.vendor} ({self.group:04X},{self.element:04X})"


PRIVATE_TAGS = (
    Private("Siemens", 0x0021, 0x11FE, "SIEMENS MR SDI 02", "SQ", "frame"),
    Private("Siemens", 0x0021, 0x1189, "SIEMENS MR SDI 02", "FD", "time"),
    Private("Philips", 0x2005, 0x140F, "Philips MR Imaging DD 005", "SQ", "frame"),
    Private("Philips", 0x2005, 0x1572, "Philips MR Imaging DD 006", "FL", "time"),
    Private("Philips", 0x2005, 0x100E, "Philips MR Imaging DD 001", "FL", "gain"),
    Private("Philips", 0x2001, 0x101C, "Philips Imaging DD 001", "CS", "pulse"),
    Private("GE", 0x0043, 0x102F, "GEMS_PARM_01", "SS", "part"),
)

# Older Siemens research sequences write the time into ImageComments.
COMMENT_TIME = r"TIeff\s*[=:]?\s*(\d+(?:\.\d+)?)\s*ms"
