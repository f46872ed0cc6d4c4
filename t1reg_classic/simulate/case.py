"""What to simulate."""

from dataclasses import astuple, dataclass
from enum import StrEnum
from typing import Any

import numpy as np

from ..contours import LEVELS, Level, level_at
from ..errors import InputError
from ..scheme import Scheme
from ..series import check_size

_POSITIONS = {"basal": 0.2, "mid": 0.5, "apical": 0.8}
_MOST_PIXELS = 1024**2
_RANGES = {
    "spacing_mm": (0.3, 5),
    "heart_rate_bpm": (30, 150),
    "snr": (1, np.inf),
    "wall_mm": (2, 25),
    "rotation_deg": (-360, 360),
    "off_centre_mm": (-200, 200),
    "haematocrit": (0.1, 0.8),
    "ecv": (0.1, 0.8),
    "breathing_mm": (0, 40),
    "breathing_deg": (-360, 360),
    "contraction": (0, 0.2),
    "predeform": (0, 1),
    "hold_offset_mm": (-30, 30),
    "position": (0, 1),
    "repeat": (0, 10**6),
}


class Fault(StrEnum):
    """Damage to one frame that no in-plane correction undoes."""

    THROUGH_PLANE = "through-plane"
    MISTRIGGER = "mistrigger"
    CORRUPT = "corrupt"


class Subject(StrEnum):
    """What a slice shows. `EXCISED` is a short-axis heart in gel, with no chest around it."""

    SHORT_AXIS = "short-axis"
    LONG_AXIS = "long-axis"
    EXCISED = "excised"
    ABDOMEN = "abdomen"
    PHANTOM = "phantom"


class Disease(StrEnum):
    HYPERTROPHY = "hypertrophy"
    DILATATION = "dilatation"
    INFARCT = "infarct"


@dataclass(frozen=True)
class Lesion:
    """A round patch of the wall with a longer native T1 and a larger ECV.

    Attributes:
        angle_deg: From the anterior RV insertion, through the septum. At a basal or mid level,
            30 is the middle of the anteroseptal segment and 330 of the anterior one.
        depth: Of its centre, from 0 at the blood to 1 at the epicardium.
    """

    diameter_mm: float = 10.0
    angle_deg: float = 210.0
    depth: float = 0.5
    t1_ratio: float = 1.25
    ecv: float = 0.5


@dataclass(frozen=True)
class Case:
    """The choices for one series. The seed draws the rest, and whatever is None here.

    Attributes:
        scheme: `IR` is STONE. `NONE` is a joint T1 and T2 series with no times.
        pattern: MOLLI's frames and (resting beats); by default 5(3)3, or 4(1)3(1)2 after contrast.
        post_contrast: The same seed gives the same anatomy before and after contrast.
        phase: Whether the frames are complex.
        snr: Fully recovered myocardium over the noise's standard deviation.
        rotation_deg: At 0 the chest wall lies at low indices of the second axis.
        off_centre_mm: From the image's centre to the left ventricle's, along the array axes.
        breathing_mm: The range of the heart's positions over the frames.
        breathing_deg: From the line of the chest wall, along which the organs slide.
        contraction: The standard deviation, between beats, of the cavity's relative radius.
        predeform: The share of Yue's pre-deformation, which is 20 pixels in 448.
        hold_offset_mm: Moves the still position too, as another breath-hold would.
        fault_frame: The frame that has the `fault`.
        position: From 0 at the ventricle's base to 1 at its apex. It decides `level`.
        varied: Draw the anatomy, the contrast and the scanner's artefacts from wide ranges.
        repeat: Another number gives another scan of the same slice: new timing, motion and noise.
    """

    scheme: Scheme | str = Scheme.MOLLI
    pattern: str | None = None
    post_contrast: bool = False
    phase: bool = False
    heart_rate_bpm: float = 65.0
    shape: tuple[int, int] = (192, 160)
    spacing_mm: float | tuple[float, float] = 1.5
    snr: float = 40.0
    level: Level = "mid"
    wall_mm: float | None = None
    rotation_deg: float = 0.0
    mirrored: bool = False
    off_centre_mm: tuple[float, float] = (0.0, 0.0)
    haematocrit: float = 0.42
    ecv: float = 0.26
    lesion: Lesion | None = None
    breathing_mm: float = 10.0
    breathing_deg: float | None = None
    contraction: float = 0.02
    predeform: float = 0.0
    hold_offset_mm: float = 0.0
    fault: Fault | str | None = None
    fault_frame: int | None = None
    view: Subject | str = Subject.SHORT_AXIS
    position: float | None = None
    disease: Disease | str | None = None
    varied: bool = False
    repeat: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "scheme", Scheme(self.scheme))
        check_size((*self.shape, 1, 1))
        for name, (low, high) in _RANGES.items():
            value = getattr(self, name)
            if value is not None and not all(low <= part <= high for part in np.ravel(value)):
                raise InputError(f"{name} must be from {low} to {high}, not {value}")
        pixel_mm = np.broadcast_to(self.spacing_mm, 2)
        if np.prod(self.shape * pixel_mm / pixel_mm.min()) > _MOST_PIXELS:
            raise InputError(
                f"{self.shape} pixels of {self.spacing_mm} mm are too much to simulate; "
                "the limit is 1024 x 1024 squares of the pixel's shorter side"
            )
        if (lesion := self.lesion) and not (
            lesion.diameter_mm > 0 and lesion.t1_ratio > 0 and np.isfinite(astuple(lesion)).all()
        ):
            raise InputError(f"a lesion needs a positive diameter and T1 ratio: {lesion}")
        choices: dict[str, Any] = {
            "level": LEVELS,
            "view": Subject,
            "fault": Fault,
            "disease": Disease,
        }
        for name, known in choices.items():
            value = getattr(self, name)
            if value not in tuple(known) and value is not getattr(Case, name):
                raise InputError(f"unknown {name} {value!r}; choose one of {', '.join(known)}")
        if self.position is not None:
            object.__setattr__(self, "level", level_at(self.position))
        if self.pattern and self.scheme is not Scheme.MOLLI:
            raise InputError(f"only MOLLI takes a pattern; leave it out for {self.scheme}")

    @property
    def place(self) -> float:
        """The slice's `position`, or else the usual one for its level."""
        return _POSITIONS[self.level] if self.position is None else self.position


def random_case(seed: int, **fixed: Any) -> Case:
    """A sound case drawn from the whole range that users bring; `fixed` sets fields of it."""
    rng = np.random.default_rng([seed, 0])
    scheme = Scheme(str(rng.choice(["molli", "shmolli", "sasha", "ir"], p=[0.5, 0.15, 0.15, 0.2])))
    scheme = Scheme(fixed.get("scheme", scheme))
    pattern = str(rng.choice(["5(3)3", "4(1)3(1)2", "3(3)3(3)5", "3(3)5"], p=[0.4, 0.3, 0.2, 0.1]))
    spacing = fixed.get("spacing_mm", round(rng.uniform(1.15, 2.1), 2))
    shape = fixed.get("shape", tuple(int(n) for n in rng.uniform(200, 340, 2) / spacing))
    room_mm = np.clip(np.multiply(shape, spacing) / 2 - 70, 0, 200)
    lesion = Lesion(rng.uniform(5, 25), rng.uniform(0, 360), rng.uniform(0.2, 0.8))
    breathing_mm = rng.choice([0, rng.uniform(0.5, 3), rng.uniform(3, 25)], p=[0.15, 0.25, 0.6])
    drawn = {
        "scheme": scheme,
        "pattern": pattern if scheme is Scheme.MOLLI else None,
        "post_contrast": rng.random() < 0.4,
        "heart_rate_bpm": rng.uniform(48, 95),
        "shape": shape,
        "spacing_mm": spacing,
        "snr": float(np.exp(rng.uniform(np.log(12), np.log(80)))),
        "level": str(rng.choice(list(LEVELS))),
        "wall_mm": rng.triangular(3.5, 8, 16),
        "rotation_deg": rng.uniform(0, 360),
        "mirrored": rng.random() < 0.5,
        "off_centre_mm": tuple((room_mm * rng.uniform(-0.8, 0.8, 2)).tolist()),
        "haematocrit": rng.uniform(0.34, 0.5),
        "ecv": rng.uniform(0.22, 0.36),
        "lesion": lesion if rng.random() < 0.25 else None,
        "breathing_mm": float(breathing_mm),
        "breathing_deg": rng.triangular(-60, 0, 60),
        "contraction": rng.uniform(0, 0.04) * float(breathing_mm > 0),
    }
    if fixed.get("varied"):
        drawn["disease"] = rng.choice(np.array([None, *Disease]), p=[0.48, 0.22, 0.15, 0.15])
        drawn["position"] = None if "level" in fixed else rng.beta(1.4, 1.4)
        drawn["wall_mm"] = None
    return Case(**(drawn | fixed))
