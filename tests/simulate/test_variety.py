import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import binary_fill_holes, distance_transform_edt

import t1reg_classic as t1
from t1reg_classic.simulate import Tissue, random_case, simulate

STILL = {"shape": (96, 96), "spacing_mm": 1.5, "breathing_mm": 0, "contraction": 0}


def radii_mm(seed, **changes):
    labels = simulate(seed, **STILL, **changes).truth.labels
    return [1.5 * np.sqrt(part.sum() / np.pi) for part in (labels == 1, labels > 0)]


@settings(max_examples=15)
@given(st.integers(0, 10_000))
def test_a_varied_wall_is_a_ring_that_meets_the_right_ventricle_at_the_insertions(seed):
    position = 0.15 + 0.6 * (seed % 10) / 10
    series, truth = simulate(seed, random_case(seed, varied=True, position=position, **STILL))
    labels, right = truth.labels[:, :, 0], truth.right_ventricle[:, :, 0]
    assert np.isfinite(series.frames).all()
    np.testing.assert_array_equal(binary_fill_holes(labels == 2), labels > 0)
    assert not (right & (labels > 0)).any()
    i, j = np.rint(truth.insertions).astype(int).T
    assert distance_transform_edt(labels != 2)[i, j].max() < 2
    assert distance_transform_edt(~right)[i, j].max() < 5


@pytest.mark.parametrize("varied", [False, True])
def test_one_subject_tapers_from_base_to_apex(varied):
    truths = [simulate(4, **STILL, varied=varied, position=p).truth for p in (0.1, 0.5, 0.7, 0.9)]
    areas = [(truth.labels > 0).sum() for truth in truths]
    assert areas == sorted(areas, reverse=True)
    assert [truth.case.level for truth in truths] == ["basal", "mid", "apical", "apical"]
    assert all(truth.tissue_t1_ms == truths[0].tissue_t1_ms for truth in truths)


@pytest.mark.parametrize("seed", range(3))
def test_diseases_change_the_ventricle(seed):
    (cavity, outer), (small, thick), (wide, _) = (
        radii_mm(seed, disease=disease) for disease in (None, "hypertrophy", "dilatation")
    )
    assert thick - small > outer - cavity
    assert wide > cavity
    truth = simulate(seed, **STILL, disease="infarct").truth
    assert (truth.tissues[truth.labels == 2] == Tissue.LESION).mean() > 0.02


@pytest.mark.parametrize("view", ["long-axis", "abdomen", "phantom"])
def test_other_views_have_an_image_and_no_labels(view):
    series, truth = simulate(2, **STILL, view=view)
    assert series.frames.max() > 100
    assert not truth.labels.any()
    assert not truth.insertions.size


def test_a_repeat_is_another_scan_of_the_same_slice():
    first, second = (simulate(2, **STILL, repeat=repeat) for repeat in (0, 1))
    np.testing.assert_array_equal(first.truth.tissues, second.truth.tissues)
    assert (first.series.times_ms != second.series.times_ms).any()


@pytest.mark.parametrize("changes", [{"view": "axial"}, {"disease": "flu"}, {"position": 2}])
def test_unknown_choices_are_refused(changes):
    with pytest.raises(t1.InputError, match=next(iter(changes))):
        simulate(0, **changes)
