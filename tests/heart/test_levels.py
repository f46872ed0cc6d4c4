"""Levels from position and anatomy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from t1reg_classic import Geometry
from t1reg_classic.heart.levels import Section, arrange

TO_APEX = np.array([-0.6, 0.64, -0.48])


def stack(along_mm, radii_mm, axis=TO_APEX, **fields):
    pairs = zip(along_mm, radii_mm, strict=True)
    return [Section(at * axis, (-1) ** n * axis, r, **fields) for n, (at, r) in enumerate(pairs)]


def letters(sections, **choices):
    return "".join(place.level[0] if place else "-" for place in arrange(sections, **choices))


@pytest.mark.parametrize(
    ("along_mm", "radii_mm", "levels"),
    [
        ([0], [30], "m"),
        ([0, 20], [33, 31], "bm"),
        ([0, 20], [31, 23], "ma"),
        ([0, 45], [33, 23], "ba"),
        ([0, 20, 40], [33, 31, 23], "bma"),
        ([0, 16, 32, 48, 64], [32, 33, 31, 27, 20], "bbmaa"),
        ([0, 12, 24, 36, 48], [32, 33, 31, 28, 24], "bmmma"),
        ([0, 1.5, 3], [3.3, 3.1, 2.3], "bma"),
        (range(0, 90, 10), [32, 33, 33, 32, 31, 29, 26, 22, 17], "bbbmmmaaa"),
        ([0, 1, 20, 22, 40], [33, 34, 31, 30, 23], "bbmma"),
    ],
)
@given(seed=st.integers(0, 999))
def test_levels_hold_in_any_order_and_at_any_orientation(along_mm, radii_mm, levels, seed):
    rng = np.random.default_rng(seed)
    axis = Rotation.random(random_state=seed).apply(TO_APEX) if len(levels) > 2 else TO_APEX
    sections, order = stack(along_mm, radii_mm, axis), rng.permutation(len(levels))
    assert letters([sections[n] for n in order]) == "".join(levels[n] for n in order)


def test_the_usual_axis_decides_where_the_ventricle_hardly_narrows():
    assert letters(stack([0, 15, 30], [30, 31, 30.5])) == "bma"
    assert letters(stack([0, -15, -30], [30, 31, 30.5])) == "amb"


def test_a_lone_slice_is_mid_unless_both_its_look_and_its_size_are_apical():
    cases = [(20, "apical"), (30, "apical"), (20, "mid"), (35, "basal")]
    assert [letters(stack([0], [radius], look=look)) for radius, look in cases] == list("ammm")


def test_another_view_or_another_heart_is_no_part_of_the_stack():
    across = np.cross(TO_APEX, (0, 0, 1)) / np.linalg.norm(np.cross(TO_APEX, (0, 0, 1)))
    tilted = Rotation.from_rotvec(0.15 * across).apply(TO_APEX)
    others = [
        Section(np.zeros(3), across, 40),
        Section(80 * across, TO_APEX, 30),
        Section(np.zeros(3), tilted, 33),
    ]
    sections = others + stack([0, 20, 40], [33, 31, 23])
    assert letters(sections) == "--bbma"
    assert letters(sections, one_patient=False) == "---bma"


def test_files_with_no_position_go_by_size():
    geometry = Geometry.from_spacing((60, 60, 1), 1.5)
    distance = np.hypot(*(np.indices((60, 60)) - 30))
    sections = [Section.of(distance < radius, geometry, 0, "mid") for radius in (15, 23, 20, 20.3)]
    assert letters(sections) == "abmm"
