"""Native or after contrast."""

from types import SimpleNamespace

import numpy as np
import pytest

from t1reg_classic import Geometry
from t1reg_classic.acquisition import Acquisition
from t1reg_classic.analysis.contrast import contrast_of, contrasts

LABELS = np.repeat([1, 2], 8).reshape(4, 4, 1)


class Scan:
    """As much of a result as the rule reads."""

    has_maps, hearts = True, (None,)

    def __init__(self, blood_ms=0, wall_ms=0, long_t1_ms=None, z_mm=0, minute=None, tagged=None):
        clock_s = None if minute is None else 60 * minute % 86_400
        self.maps = SimpleNamespace(t1_ms=np.where(LABELS == 1, blood_ms, wall_ms))
        self.geometry = Geometry((4, 4, 1), np.eye(4) + z_mm * np.eye(4, k=1) * [0, 0, 0, 1])
        self.meta = SimpleNamespace(
            acquisition=Acquisition(acquired_s=clock_s, after_contrast=tagged),
            series=SimpleNamespace(scheme="molli"),
            long_t1_ms=long_t1_ms,
        )


@pytest.mark.parametrize(
    ("blood_ms", "wall_ms", "tagged", "contrast"),
    [
        (1550, 980, True, "native"),  # the tag of the whole examination
        (1500, 550, None, "native"),  # iron
        (1120, 700, None, "native"),  # 0.55 T
        (320, 460, False, "post"),
        (600, 450, None, "post"),  # amyloid
        (900, 800, True, "post"),
        (900, 800, None, ""),
    ],
)
def test_the_blood_decides_and_then_the_tags(blood_ms, wall_ms, tagged, contrast):
    assert contrast_of(Scan(blood_ms, wall_ms, tagged=tagged), LABELS) == contrast


def test_with_no_heart_only_like_is_compared_with_like():
    base, fatty_apex = Scan(long_t1_ms=1300), Scan(long_t1_ms=800, z_mm=40)
    assert contrasts([base, fatty_apex], [None] * 2) == ["", ""]
    post = Scan(long_t1_ms=400, z_mm=40)
    assert contrasts([base, fatty_apex, post], [None] * 3) == ["", "native", "post"]


def test_the_clock_tells_of_what_came_before_a_native_scan_or_after_a_post_contrast_one():
    known = [Scan(1550, 980, minute=1435), Scan(320, 460, minute=1455)]
    others = [Scan(minute=minute) for minute in (1430, 1445, 1460)]
    assert contrasts(known + others, [LABELS] * 2 + [None] * 3)[2:] == ["native", "", "post"]
