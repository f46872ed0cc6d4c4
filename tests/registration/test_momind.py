"""The accuracy and the options of the mo-MIND optimiser."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from motion_error import residual_mm
from scipy import ndimage

import t1reg_classic as t1
from t1reg_classic import _kernels
from t1reg_classic.registration import Settings, align
from t1reg_classic.registration.folding import LEAST_AREA, unfold
from t1reg_classic.registration.momind.constants import COARSE, FINE_WITHOUT_CURVES
from t1reg_classic.registration.momind.similarity import describe
from t1reg_classic.registration.problem import magnitudes
from t1reg_classic.simulate import random_case, simulate


@pytest.fixture(scope="module")
def breathing():
    return small(3, breathing_mm=15, rotation_deg=70)


@pytest.fixture(scope="module")
def still():
    return small(5, breathing_mm=0, contraction=0)


def small(seed, **case):
    return simulate(seed, shape=(150, 128), spacing_mm=1.7, **case)


def shifted(still, shifts):
    """A still series with each frame moved by whole pixels, and its truth."""
    series, truth = still
    frames = [np.roll(series.frames[..., k], -shift, (0, 1)) for k, shift in enumerate(shifts)]
    forward = t1.Motion(truth.forward.displacement_mm + 1.7 * shifts, series.geometry)
    return replace(series, frames=np.stack(frames, -1)), replace(truth, forward=forward)


def test_breathing_is_removed_and_t1_is_right(breathing, still):
    assert residual_mm(t1.register(breathing.series), breathing.truth) < 0.22
    moved, truth = shifted(still, np.outer([3, -3, 2, 0, -2, 1, -1, 0], [1, 2]))
    corrected, plain = t1.fit(t1.register(moved).apply(moved)), t1.fit(still.series)
    ratios = (corrected.t1_ms / plain.t1_ms)[truth.labels == 2]
    assert np.median(ratios) == pytest.approx(1, abs=0.003)
    assert np.percentile(np.abs(ratios - 1), 75) < 0.02


@pytest.mark.parametrize("pixels", [2, 5])
def test_motion_in_step_with_the_inversions_is_removed(still, pixels):
    series, truth = shifted(still, np.outer(still.series.times_ms[0] < 400, [0, pixels]))
    assert residual_mm(t1.register(series), truth) < 0.15


@pytest.mark.parametrize("timed", [True, False])
def test_jumps_of_three_centimetres_need_every_coarse_level(still, timed):
    shifts = np.zeros((8, 2), int)
    shifts[2, 0], shifts[4, 1] = 18, -18
    series, truth = shifted(still, shifts)
    series = series if timed else replace(series, times_ms=None, scheme="none")
    assert residual_mm(t1.register(series), truth) < (0.2 if timed else 0.55)


def test_the_recovery_curves_hold_a_frame_whose_fat_is_nulled():
    series, truth = simulate(116, random_case(116, breathing_mm=0, contraction=0, snr=14))
    assert residual_mm(t1.register(series), truth) < 0.05


def test_contrast_moves_no_still_heart(still):
    assert residual_mm(t1.register(still.series), still.truth) < 0.03


def test_without_times_the_fine_level_matches_texture_of_any_contrast():
    texture = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(96, 96)), 2)
    texture /= texture.std()
    i, j = np.indices(texture.shape)
    ripple = 1.5 * np.sin(j / 9)
    moved = ndimage.map_coordinates(texture, [i + ripple, j], mode="nearest")
    series = t1.Series.from_array(np.stack([5 + texture, moved**2], -1), None, 1.4)
    found = t1.register(series, reference=0).displacement_mm[:, :, 0, 1, 0] / 1.4
    assert np.abs(found + ripple)[10:-10, 10:-10].mean() < 0.25


def test_a_field_that_would_fold_is_unfolded():
    noise = ndimage.gaussian_filter(np.random.default_rng(0).random((30, 30, 8)), (1.5, 1.5, 0))
    series = t1.Series.from_array(noise > 0.5, None, 6)
    assert t1.register(series).jacobian().min() > LEAST_AREA


@pytest.mark.parametrize("seed", range(8))
def test_any_simulated_series_ends_well_aligned(seed):
    series, truth = simulate(seed, random_case(seed))
    motion = t1.register(series)
    before = residual_mm(t1.Motion.zero(series), truth)
    assert residual_mm(motion, truth) < min(before + 0.05, 0.7)
    assert motion.jacobian().min() > 0


@pytest.mark.parametrize("seed", range(8))
def test_a_noisy_still_heart_is_left_alone(seed):
    series, truth = simulate(seed, random_case(seed, breathing_mm=0, contraction=0, snr=14))
    assert residual_mm(t1.register(series), truth) < 0.1


@pytest.mark.parametrize(
    "settings", [Settings(template="pca"), Settings(region="dense"), Settings(descriptor="mind")]
)
def test_the_papers_choices_work_and_matter(breathing, settings):
    motion = t1.register(breathing.series, settings=settings)
    assert residual_mm(motion, breathing.truth) < 0.3
    assert (
        np.abs(motion.displacement_mm - t1.register(breathing.series).displacement_mm).max() > 0.1
    )


def test_an_unknown_choice_names_the_valid_ones():
    with pytest.raises(t1.InputError, match="mean or pca"):
        Settings(template="median")


@pytest.mark.parametrize("level", [*COARSE, FINE_WITHOUT_CURVES])
def test_the_descriptor_is_informative_and_blind_to_contrast(breathing, level):
    image = breathing.series.frames[:, :, 0, 4].T[None]
    (descriptor,) = describe(image, level.descriptor, Settings())
    (inverted,) = describe(900 - 3 * image, level.descriptor, Settings())
    np.testing.assert_allclose(inverted, descriptor, atol=1e-3)
    assert np.subtract(*np.percentile(descriptor, [95, 5])) > 0.4


def test_the_thread_count_changes_no_bit(breathing):
    before, fields = _kernels.thread_count(), []
    for count in (1, 2, 5, before):
        _kernels.set_thread_count(count)
        fields.append(t1.register(breathing.series).displacement_mm)
    np.testing.assert_array_equal(fields[1:], fields[:-1])


def test_storing_the_image_another_way_changes_little(breathing):
    series, truth = breathing
    turned = t1.Series.from_array(series.frames[::-1].swapaxes(0, 1), series.times_ms, 1.7, "molli")
    back = t1.register(turned).displacement_mm.swapaxes(0, 1)[::-1, ..., ::-1] * [-1, 1]
    difference = (back - t1.register(series).displacement_mm)[truth.labels == 2]
    assert np.abs(difference).mean() < 0.05


@pytest.mark.parametrize("count", [2, 3, 4])
def test_few_frames_converge(breathing, count):
    series, truth = breathing
    frames = np.argsort(series.times_ms[0])[-count:]
    motion = t1.register(t1.Series.from_array(series.frames[..., frames], None, 1.7))
    forward = t1.Motion(truth.forward.displacement_mm[:, :, :, frames], series.geometry)
    assert residual_mm(motion, replace(truth, forward=forward)) < 0.35


def test_series_without_times_and_with_many_frames(breathing):
    series, truth = breathing
    untimed = replace(series, times_ms=None, scheme="none")
    assert residual_mm(t1.register(untimed), truth) < 0.6
    many = replace(series, frames=np.tile(series.frames, 5), times_ms=np.tile(series.times_ms, 5))
    last = t1.register(many).displacement_mm[:, :, :, -series.n_frames :]
    assert residual_mm(t1.Motion(last, series.geometry), truth) < 0.6


def test_a_mask_spends_the_effort_inside_it():
    series, truth = simulate(4, breathing_mm=1, contraction=0.03)
    focused, elsewhere = (
        residual_mm(t1.register(series, mask=mask), truth)
        for mask in (truth.labels, np.roll(truth.labels, 80, axis=0))
    )
    assert focused < 0.8 * elsewhere


def test_two_images_of_different_contrast_are_aligned():
    native, post = (simulate(6, breathing_mm=0, post_contrast=flag) for flag in (False, True))
    fixed, moving = (np.sort(s.series.frames[:, :, 0], axis=-1)[..., -1] for s in (native, post))
    field = align(np.roll(moving, (5, -3), (0, 1)), fixed, (1.5, 1.5))
    assert np.abs(field[native.truth.labels[:, :, 0] == 2] - [7.5, -4.5]).mean() < 0.4


@given(st.integers(0, 1000), st.floats(1, 40))
def test_unfolding_keeps_the_mean_and_leaves_no_fold(seed, size_mm):
    field = ndimage.gaussian_filter(
        np.random.default_rng(seed).normal(size=(2, 3, 30, 41)), (0, 0, 3, 3)
    )
    field = ((field - field.mean(axis=1, keepdims=True)) * size_mm / np.abs(field).max()).astype(
        "f4"
    )
    sound = unfold(field, (1.5, 2))
    assert _kernels.jacobian(sound, (1.5, 2)).min() > LEAST_AREA
    assert np.abs(sound.mean(axis=1)).max() < 1e-4
    assert (sound is field) == (_kernels.jacobian(field, (1.5, 2)).min() > LEAST_AREA)


def test_a_still_phantom_keeps_its_t1(shared):
    (series,) = t1.read(shared / "scans/siemens-shmolli-phantom")
    plain, moved = t1.fit(series).t1_ms, t1.fit(t1.register(series).apply(series)).t1_ms
    for column in (153, 185, 217):
        for row in (130, 163, 195):
            tube = np.s_[column - 4 : column + 5, row - 4 : row + 5]
            assert np.median(moved[tube]) == pytest.approx(np.median(plain[tube]), rel=0.005)


def test_registering_loads_no_heavy_library():
    code = (
        "import sys, numpy, t1reg_classic as t1;"
        "t1.register(t1.Series.from_array(numpy.ones((9, 9, 3)), None, 2));"
        "print({'numba', 'itk', 'SimpleITK', 'torch', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-P", "-c", code], text=True).strip() == "set()"


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot fork")
def test_a_forked_process_can_register():
    code = (
        "import multiprocessing, numpy, t1reg_classic as t1; t1.set_threads(2);"
        "series = t1.Series.from_array(numpy.ones((40, 40, 3)), None, 2); t1.register(series);"
        "pool = multiprocessing.get_context('fork').Pool(1);"
        "print(pool.apply_async(t1.register, [series]).get(60).n_frames)"
    )
    assert subprocess.check_output([sys.executable, "-P", "-c", code], text=True).strip() == "3"


def test_artefacts_that_spoil_the_fit_do_not_hide_a_deep_breath(breathing):
    series, truth = breathing
    wrong_times = replace(series, times_ms=series.times_ms[:, ::-1])
    assert residual_mm(t1.register(wrong_times), truth) < 0.6


@pytest.mark.parametrize("pixel_mm", [0.1, 0.2])
def test_a_mouse_is_corrected_as_well_as_a_human(breathing, pixel_mm):
    series, truth = breathing
    mouse = t1.Series.from_array(series.frames, series.times_ms, pixel_mm, "molli")
    enlarged = t1.register(mouse).displacement_mm * (1.7 / pixel_mm)
    assert residual_mm(t1.Motion(enlarged, series.geometry), truth) < 0.25


def test_saturated_samples_leave_no_dark_holes():
    frames = np.ones((2, 9, 30), np.float32)
    frames[0, 2:7, 3:8], frames[1, 0, 0] = np.nan, np.inf
    assert (magnitudes(frames) == 1).all()
    assert np.isnan(frames[0, 4, 4])
    assert not magnitudes(frames * np.nan).any()
