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
from t1reg_classic.simulate import random_case, simulate


@pytest.fixture(scope="module")
def breathing():
    return simulate(3, shape=(150, 128), spacing_mm=1.7, breathing_mm=15, rotation_deg=70)


@given(st.integers(0, 10_000))
def test_any_simulated_series_ends_well_aligned(seed):
    series, truth = simulate(seed, random_case(seed))
    motion = t1.register(series)
    before = residual_mm(t1.Motion.zero(series), truth)
    assert residual_mm(motion, truth) < min(before + 0.2, 1.2)
    assert motion.jacobian().min() > 0


@given(st.integers(0, 10_000))
def test_a_noisy_still_heart_is_left_alone(seed):
    series, truth = simulate(seed, random_case(seed, breathing_mm=0, contraction=0, snr=14))
    assert residual_mm(t1.register(series), truth) < 0.3


@pytest.mark.parametrize(
    "settings", [Settings(template="pca"), Settings(region="dense"), Settings(descriptor="mind")]
)
def test_the_papers_choices_work_and_matter(breathing, settings):
    motion = t1.register(breathing.series, settings=settings)
    assert residual_mm(motion, breathing.truth) < 1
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
    assert residual_mm(t1.register(wrong_times), truth) < 1


@pytest.mark.parametrize("pixel_mm", [0.1, 0.2])
def test_a_mouse_is_corrected_as_well_as_a_human(breathing, pixel_mm):
    series, truth = breathing
    mouse = t1.Series.from_array(series.frames, series.times_ms, pixel_mm, "molli")
    enlarged = t1.register(mouse).displacement_mm * (1.7 / pixel_mm)
    assert residual_mm(t1.Motion(enlarged, series.geometry), truth) < 0.4
