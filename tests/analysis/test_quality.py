import json
from dataclasses import asdict, replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import t1reg_classic as t1
from t1reg_classic.analysis.quality import assess
from t1reg_classic.analysis.quality.refit import can_spare
from t1reg_classic.fitting import FitOptions
from t1reg_classic.simulate import Fault, simulate


@cache
def aligned(seed=1, **changes):
    """A series corrected by its true motion, so that no test depends on the registration."""
    series, truth = simulate(seed, shape=(128, 112), spacing_mm=1.8, **changes)
    return truth.motion.apply(series), truth


def judged(series, motion=None, options=None, **more):
    maps = None if series.times_ms is None else t1.fit(series, options)
    return assess(series, motion, maps, options=options, **more)


def changed(series, frame, change):
    frames = series.frames.copy()
    frames[..., frame] = change(frames[..., frame])
    return replace(series, frames=frames)


@pytest.mark.parametrize("scheme", list(t1.Scheme))
@pytest.mark.parametrize("masked", [False, True])
def test_a_sound_series_passes(scheme, masked):
    series, truth = aligned(scheme=scheme)
    quality = judged(series, truth.motion, mask=truth.labels if masked else None)
    assert (quality.worst.verdict, quality.worst.reasons, quality.refit_exclude) == ("pass", (), ())
    assert quality.worst.score > 50


@pytest.mark.parametrize("fault", Fault)
@pytest.mark.parametrize("masked", [False, True])
def test_a_faulty_frame_is_named_and_a_refit_passes(fault, masked):
    series, truth = aligned(fault=fault, fault_frame=3, snr=60)
    mask = truth.labels if masked else None
    quality = judged(series, truth.motion, mask=mask)
    assert quality.worst.verdict != "pass"
    assert quality.worst.suspect_frames == quality.refit_exclude == (3,)
    assert any(reason.startswith("Frame 3 ") for reason in quality.worst.reasons)
    assert judged(series, truth.motion, FitOptions(exclude=[3]), mask=mask).worst.verdict == "pass"
    json.dumps(asdict(quality), allow_nan=False)


def test_a_mistrigger_that_registration_hides_is_named():
    series, truth = aligned()
    offset_mm = 1.8 * (np.moveaxis(np.indices((128, 112)), 0, -1) - (63.5, 55.5))
    squeeze = (
        -0.3 * offset_mm * np.exp(-((np.linalg.norm(offset_mm, axis=-1) / 45) ** 4))[..., None]
    )
    field = truth.motion.displacement_mm.copy()
    field[:, :, 0, 4] += squeeze
    assert judged(series, t1.Motion(field, series.geometry)).worst.suspect_frames == (4,)


def test_two_corrupt_frames_are_both_named():
    series, truth = aligned(pattern="3(3)3(3)5")
    rng = np.random.default_rng(0)
    series = changed(series, [2, 8], lambda frames: abs(rng.normal(frames, 150)))
    worst = judged(series, truth.motion).worst
    assert worst.suspect_frames == (2, 8)
    assert all(f"frame {frame}" in worst.reasons[0].lower() for frame in (2, 8))


@pytest.mark.parametrize("gain", [0, 0.5, np.nan])
def test_a_dim_or_missing_frame_is_named(gain):
    series, truth = aligned()
    quality = judged(changed(series, 2, lambda frame: gain * frame), truth.motion)
    assert quality.worst.suspect_frames == (2,)


def test_no_refit_is_offered_that_the_scheme_cannot_do():
    series, truth = aligned(scheme="shmolli")
    rng = np.random.default_rng(0)
    quality = judged(changed(series, 0, lambda frame: abs(rng.normal(frame, 150))), truth.motion)
    assert (quality.worst.suspect_frames, quality.refit_exclude) == ((0,), ())


@pytest.mark.parametrize(
    ("scheme", "ranks", "spared"),
    [
        ("molli", [0], True),
        ("molli", [3, 7], True),
        ("molli", [0, 1], False),
        ("sasha", [0], True),
        ("sasha", [10], False),
        ("ir", [10], True),
    ],
)
def test_no_refit_is_offered_that_would_ruin_t1(scheme, ranks, spared):
    series, _ = aligned(scheme=scheme)
    frames = tuple(series.times_ms[0].argsort()[ranks].tolist())
    assert can_spare(series, FitOptions(exclude=frames)) == spared


def test_a_refit_must_suit_every_slice():
    times = np.array([[100, 180, 1100, 2100, 3100, 4100], [100, 100, 1100, 1100, 3100, 4100]])
    both = t1.Series.from_array(np.ones((4, 4, 2, 6)), times, 1, "molli")
    first = t1.Series.from_array(np.ones((4, 4, 6)), times[0], 1, "molli")
    assert can_spare(first, FitOptions(exclude=[4]))
    assert not can_spare(both, FitOptions(exclude=[4]))


def test_a_good_fit_that_says_little_is_flagged():
    series, truth = aligned(scheme="sasha")
    unprepared = FitOptions(exclude=[0])
    worst = judged(series, truth.motion, unprepared, mask=truth.labels).worst
    assert worst.figures["r_squared"] > 0.9
    assert any("imprecise" in reason for reason in worst.reasons)


def test_uncorrected_breathing_is_flagged():
    series = simulate(2, breathing_mm=20).series
    assert any("t1moco register" in reason for reason in judged(series).worst.reasons)


def test_a_folded_field_fails():
    series, truth = aligned()
    field = truth.motion.displacement_mm.copy()
    field[..., 0] += 6 * np.sin(np.arange(128) / 2)[:, None, None, None]
    quality = judged(series, t1.Motion(field, series.geometry)).worst
    assert quality.verdict == "fail"
    assert "folds" in quality.reasons[0]


def test_each_slice_has_its_own_verdict():
    sound, _ = aligned()
    noise = np.random.default_rng(0).rayleigh(20, sound.frames.shape)
    frames = np.concatenate([sound.frames, noise, 0 * noise], axis=2)
    quality = judged(t1.Series.from_array(frames, sound.times_ms, 1.8, "molli"))
    assert [part.verdict == "pass" for part in quality.slices] == [True, False, False]
    assert quality.worst is quality.slices[2]


@given(st.permutations(range(8)), st.sampled_from([1e-3, 1e7]))
def test_frame_order_and_scale_change_nothing(order, scale):
    series, _ = aligned(fault="through-plane", fault_frame=3, snr=60)
    other = replace(
        series, frames=scale * series.frames[..., order], times_ms=series.times_ms[:, order]
    )
    before, after = judged(series).worst, judged(other).worst
    assert after.score == pytest.approx(before.score, abs=0.3)
    assert sorted(order[frame] for frame in after.suspect_frames) == list(before.suspect_frames)


@given(st.integers(1, 40), st.integers(1, 40), st.integers(1, 12), st.sampled_from([0.1, 1.5, 9]))
def test_any_size_gets_a_verdict(width, height, count, spacing_mm):
    rng = np.random.default_rng(width)
    times = 100 + 400 * np.arange(count) if count > 3 else None
    frames = rng.random((width, height, count))
    series = t1.Series.from_array(frames, times, spacing_mm, "none" if times is None else "ir")
    motion = t1.Motion(rng.normal(0, 0.01, (width, height, 1, count, 2)), series.geometry)
    assert 0 <= judged(series, motion).worst.score <= 100


def test_a_mask_of_another_size_is_refused():
    with pytest.raises(t1.InputError, match="does not fit"):
        assess(aligned()[0], mask=np.ones((4, 4)))


def test_real_breath_holds_pass(shared):
    folders = sorted((shared / "yardstick/cases/still").glob("*/series"))
    assert folders
    for folder in folders:
        (series,) = t1.read(folder)
        motion = t1.register(series)
        assert judged(motion.apply(series), motion).worst.verdict == "pass"
