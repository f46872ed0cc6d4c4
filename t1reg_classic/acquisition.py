"""What the headers say of a scan, less whatever could identify the patient."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Acquisition:
    """A result keeps these facts. Each is empty or None where the headers do not tell.

    Attributes:
        examination: A digest that the scans of one examination share, and no others.
        numbers: The scanner's series numbers.
        acquired_s: The time of day of the first frame, in seconds.
        after_contrast: Whether the contrast tags show that an agent had been given by then.
        lossy: Whether the frames have been through lossy compression.
    """

    examination: str = ""
    numbers: tuple[int, ...] = ()
    acquired_s: float | None = None
    after_contrast: bool | None = None
    minutes_since_contrast: float | None = None
    field_strength_t: float | None = None
    vendor: str = ""
    model: str = ""
    heart_rate_bpm: float | None = None
    lossy: bool = False
