import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import t1reg_classic as t1
from t1reg_classic.errors import as_flags
from t1reg_classic.motion import resample

SHAPE, SPACING_MM = (40, 30, 2, 3), (1.5, 2.0)


def ramp():
    frames = np.broadcast_to((np.arange(40)[:, None] * 100 + np.arange(30))[..., None, None], SHAPE)
    return t1.Series.from_array(frames, [100, 900, 2000], SPACING_MM, "ir")


def shift(first_mm, second_mm):
    return t1.Motion(np.broadcast_to([first_mm, second_mm], (*SHAPE, 2)), ramp().geometry)


def random_motion(seed):
    field = ndimage.gaussian_filter(
        np.random.default_rng(seed).normal(size=(*SHAPE, 2)), 6, axes=(0, 1)
    )
    return t1.Motion(3 * field / np.abs(field).max(), ramp().geometry)


def test_a_corrected_pixel_is_the_frame_at_x_plus_u():
    series = ramp()
    corrected = shift(3, -2).apply(series).frames
    np.testing.assert_array_equal(corrected[:-2, 1:], series.frames[2:, :-1])
    assert np.isnan(corrected[-2:]).all()
    assert np.isnan(corrected[:, 0]).all()
    np.testing.assert_allclose(shift(3, -2).source_points([[10, 10]], 1, 2), [[12, 9]])


def test_a_missing_sample_spoils_only_its_neighbours():
    frames = ramp().frames.copy()
    frames[20, 15, 0, 0] = np.nan
    moved, clean = (shift(0.5, 0.5).warp(images) for images in (frames, ramp().frames))
    assert np.isnan(moved).sum() == 4
    assert np.nanmax(np.abs(moved - clean)) < 20


def test_magnitudes_stay_positive_and_labels_stay_labels():
    spots = np.random.default_rng(0).choice([0, 2, 7], SHAPE)
    series = t1.Series.from_array(spots, None, SPACING_MM)
    assert np.nanmin(random_motion(0).apply(series).frames) == 0
    assert set(np.unique(random_motion(0).warp_labels(spots))) == {0, 2, 7}


@given(st.integers(0, 1000))
def test_the_inverse_undoes_a_motion(seed):
    motion = random_motion(seed)
    assert np.abs(motion.then(motion.inverse()).displacement_mm).max() < 1e-3


@given(st.integers(0, 1000))
def test_moving_to_a_frame_keeps_the_alignment(seed):
    motion = random_motion(seed)
    at_mean = np.array([[18.0, 14.0], [25.5, 9.0]])
    on_frame = motion.source_points(at_mean, 1, 2)
    np.testing.assert_allclose(
        motion.on_frame(2).source_points(on_frame, 1, 0),
        motion.source_points(at_mean, 1, 0),
        atol=0.02,
    )


def test_complex_frames_take_their_signs_from_the_longest_time():
    frames = np.array([3, -2, -1.0]) * np.exp(1j * np.linspace(0, 6, 16)).reshape(4, 4, 1)
    series = t1.Series.from_array(frames, [2000, 100, 300], 1, "ir")
    assert series.signed
    np.testing.assert_allclose(series.real_frames().reshape(16, 3), [[3, -2, -1]] * 16, rtol=1e-6)


@pytest.mark.parametrize(
    ("shape", "times_ms", "spacing_mm", "scheme", "words"),
    [
        ((4, 4), None, 1, None, "frames must be"),
        ((4, 4, 3), [1, 2], 1, "ir", "need 3 times"),
        ((4, 4, 3), [1, 2, np.nan], 1, "ir", "zero or more"),
        ((4, 4, 3), [1, 2, 3], 1, None, "name the scheme"),
        ((4, 4, 3), [1, 2, 3], 1, "stone", "choose one of molli"),
        ((4, 4, 3), None, 1, "molli", "needs times"),
        ((4, 4, 3), None, 0, None, "positive sizes"),
        ((4, 5000, 3), None, 1, None, "past the limits"),
    ],
)
def test_a_series_checks_itself(shape, times_ms, spacing_mm, scheme, words):
    with pytest.raises(t1.InputError, match=words):
        t1.Series.from_array(np.ones(shape), times_ms, spacing_mm, scheme)


@pytest.mark.parametrize("shape", [(5, 6), (30, 9)])
def test_resampling_onto_another_grid(shape):
    i, j = np.indices((12, 10))
    at = np.indices(shape) * 0.5 + 2.25
    moved = resample(np.dstack([3 * i + j, i * j]), at)
    inner, outside = (at[0] < 9) & (at[1] < 7), at[0] > 11.5
    np.testing.assert_allclose(
        moved[inner].T, [(3 * at[0] + at[1])[inner], at.prod(0)[inner]], atol=0.3
    )
    np.testing.assert_array_equal(np.isnan(moved[..., 0]), outside)


def test_keywords_read_as_flags():
    said = as_flags('`times_ms=`, `overwrite=True`, `report=False`, `device="cpu"`, `rv_anterior=`')
    assert said == "--times, --overwrite, --no-report, --device cpu, --rv-anterior"
