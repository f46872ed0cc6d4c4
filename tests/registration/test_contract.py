"""What every registration method promises."""

from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest
from motion_error import residual_mm

import t1reg_classic as t1
from t1reg_classic.registration import METHODS, elastix
from t1reg_classic.simulate import simulate

NETWORKS = {"unet", "moconet"}


@pytest.fixture(params=list(METHODS))
def method(request, monkeypatch):
    if request.param in NETWORKS and not find_spec("torch"):
        pytest.skip("the networks need the learn extra")
    # The published settings take a minute a series.
    monkeypatch.setitem(elastix.MUTUAL_INFORMATION, "MaximumNumberOfIterations", "40")
    monkeypatch.setitem(elastix.GROUPWISE_PCA, "MaximumNumberOfIterations", "40")
    return request.param


@pytest.fixture(params=[name for name in METHODS if not name.startswith("elastix")])
def our_method(request):
    if request.param in NETWORKS and not find_spec("torch"):
        pytest.skip("the networks need the learn extra")
    return request.param


@pytest.fixture(scope="module")
def breathing():
    return simulate(
        2, shape=(113, 90), spacing_mm=(1.8, 2.3), breathing_mm=12, off_centre_mm=(20, -10)
    )


def test_motion_is_reduced_and_well_formed(method, breathing):
    series, truth = breathing
    motion = t1.register(series, method)
    field = motion.displacement_mm
    assert field.shape == (*series.frames.shape, 2)
    assert motion.geometry.matches(series.geometry)
    assert motion.jacobian().min() > 0
    assert residual_mm(motion, truth) < 0.75 * residual_mm(t1.Motion.zero(series), truth)
    if method == "elastix-mi":
        assert motion.reference == series.times_ms.argmax()
        assert not field[:, :, :, motion.reference].any()
    else:
        assert motion.reference is None
        assert np.abs(field.mean(axis=3)).max() < 0.05


def test_the_reference_frame_stays_where_it_is(method, breathing):
    frames = [1, 2, 4, 7]
    series = breathing.series
    series = replace(series, frames=series.frames[..., frames], times_ms=series.times_ms[:, frames])
    motion = t1.register(series, method, reference=1)
    assert motion.reference == 1
    assert np.abs(motion.displacement_mm).max() > 1
    np.testing.assert_array_equal(motion.apply(series).frames[..., 1], series.frames[..., 1])


def test_a_still_heart_stays_nearly_still(our_method):
    series, truth = simulate(5, breathing_mm=0, contraction=0)
    limit_mm = 1.0 if our_method in NETWORKS else 0.15
    assert residual_mm(t1.register(series, our_method), truth) < limit_mm


@pytest.mark.parametrize("scale", [1e-3, 1e7])
def test_frame_order_and_intensity_scale_change_nothing(our_method, breathing, scale):
    series = breathing.series
    order = np.random.default_rng(0).permutation(series.n_frames)
    other = replace(
        series, frames=series.frames[..., order] * scale, times_ms=series.times_ms[:, order]
    )
    np.testing.assert_allclose(
        t1.register(other, our_method).displacement_mm,
        t1.register(series, our_method).displacement_mm[:, :, :, order],
        atol=0.02,
    )


@pytest.mark.parametrize(
    ("shape", "spacing_mm"),
    [
        ((4, 4, 1, 2), 2),
        ((5, 61, 2, 3), (0.5, 6)),
        ((47, 9, 1, 17), 1.5),
        ((20, 24, 1, 35), 0.01),
        ((20, 24, 1, 5), 1000),
    ],
)
def test_any_shape_gives_a_sound_field(our_method, shape, spacing_mm):
    frames = np.random.default_rng(0).random(shape)
    times_ms = 100 + 300 * np.arange(shape[3])
    motion = t1.register(t1.Series.from_array(frames, times_ms, spacing_mm, "ir"), our_method)
    assert motion.displacement_mm.shape == (*shape, 2)
    assert motion.jacobian().min() > 0


@pytest.mark.parametrize("value", [0, 7, np.nan])
def test_blank_frames_do_not_move(our_method, value):
    series = t1.Series.from_array(np.full((40, 30, 6), value), None, 2)
    assert np.abs(t1.register(series, our_method).displacement_mm).max() < 0.01


def test_missing_samples_do_not_spoil_the_rest(our_method, breathing):
    series, truth = breathing
    frames = series.frames.copy()
    frames[:6, :, :, 2], frames[50, 40, 0, 3] = np.nan, np.inf
    spoilt = residual_mm(t1.register(replace(series, frames=frames), our_method), truth)
    assert spoilt < residual_mm(t1.register(series, our_method), truth) + 0.15


def test_slices_are_registered_each_alone(our_method, breathing):
    series = breathing.series
    both = np.concatenate([series.frames[::-1], series.frames], axis=2)
    pair = t1.Series.from_array(both, series.times_ms, series.geometry.spacing_mm, "molli")
    done = []
    field = t1.register(pair, our_method, progress=done.append).displacement_mm
    assert done == [1, 1]
    np.testing.assert_array_equal(field[:, :, 1:], t1.register(series, our_method).displacement_mm)


@pytest.mark.parametrize(
    ("shape", "options", "words"),
    [
        ((8, 8, 3), {"method": "best"}, "choose one of momind-opt"),
        ((8, 8, 3), {"reference": 3}, "no frame 3"),
        ((8, 8, 1), {}, "at least 2 frames"),
        ((8, 3, 3), {}, "at least 4 pixels"),
        ((8, 8, 3), {"mask": np.ones((8, 7))}, "mask has shape"),
        ((8, 8, 3), {"mask": np.zeros((8, 8))}, "mask is empty"),
    ],
)
def test_wrong_calls_are_refused(shape, options, words):
    with pytest.raises(t1.InputError, match=words):
        t1.register(t1.Series.from_array(np.ones(shape), None, 1), **options)


def test_elastix_passes_its_cause_on(breathing, monkeypatch):
    monkeypatch.setitem(elastix.MUTUAL_INFORMATION, "Metric", "NoSuchMetric")
    with pytest.raises(t1.RegistrationError, match="NoSuchMetric"):
        t1.register(breathing.series, "elastix-mi")
