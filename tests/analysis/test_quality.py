from dataclasses import replace
from functools import cache

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import t1reg_classic as t1
from t1reg_classic.analysis.quality import Quality, SliceQuality, Verdict, assess, judge
from t1reg_classic.contours import Heart
from t1reg_classic.fitting import FitOptions
from t1reg_classic.heart.aha import regions_of
from t1reg_classic.simulate import Fault, Lesion, simulate

SHAPE, PIXEL_MM = (128, 112), 1.8


@cache
def simulated(seed=1, **changes):
    series, truth = simulate(seed, **{"shape": SHAPE, "spacing_mm": PIXEL_MM} | changes)
    return series, truth, Heart.from_labels(truth.labels[:, :, 0], truth.insertions)


@cache
def aligned(seed=1, **changes):
    """A series corrected by its true motion, so that no test depends on the registration."""
    series, truth, heart = simulated(seed, **changes)
    return truth.motion.apply(series), truth.motion, heart


def judged(series, motion=None, heart=None, options=None, **more):
    maps = None if series.times_ms is None else t1.fit(series, options)
    return assess(series, motion, maps, [heart] * series.n_slices, options=options, **more)


def changed(series, frame, change):
    frames = series.frames.copy()
    frames[..., frame] = change(frames[..., frame])
    return replace(series, frames=frames)


def noisy(sd):
    return lambda frames: abs(np.random.default_rng(0).normal(frames, sd))


def segment_pixels(series, heart, number):
    return next(r.pixels for r in regions_of(heart, series.geometry) if r.segment == number)


def flagged(quality):
    return [part.segment for part in quality.worst.segments if part.verdict != "pass"]


@pytest.mark.parametrize("scheme", list(t1.Scheme))
@pytest.mark.parametrize("has_heart", [False, True])
def test_a_sound_series_passes(scheme, has_heart):
    series, motion, heart = aligned(scheme=scheme, snr=60)
    quality = judged(series, motion, heart if has_heart else None)
    assert (quality.worst.verdict, quality.worst.reasons, quality.refit_exclude) == ("pass", (), ())
    assert len(quality.worst.segments) == 6 * (has_heart and scheme != "none")
    assert msgspec.json.decode(msgspec.json.encode(quality), type=Quality) == quality


def test_a_lesion_is_no_reason_for_doubt():
    assert not flagged(judged(*aligned(lesion=Lesion(14, 210))))


def test_the_uncertainty_covers_the_error_of_noisy_segments():
    ratios = []
    for seed in range(6):
        series, truth, heart = simulated(seed, scheme="sasha", snr=25, breathing_mm=0)
        maps = t1.fit(series)
        (quality,) = assess(series, truth.motion, maps, [heart]).slices
        for part in quality.segments:
            pixels = segment_pixels(series, heart, part.segment)
            error_ms = np.median(maps.t1_ms[pixels]) - np.median(truth.t1_ms[pixels])
            ratios.append(abs(error_ms) / part.uncertainty_ms)
    assert 0.5 < np.percentile(ratios, 90) < 1.1


def test_noise_flags_only_the_segment_that_has_it():
    series, motion, heart = aligned()
    pixels = segment_pixels(series, heart, 11)[:, :, None, None]
    frames = np.where(pixels, noisy(80)(series.frames), series.frames)
    quality = judged(replace(series, frames=frames), motion, heart)
    assert flagged(quality) == [11]
    assert "noisy" in quality.worst.reasons[0]
    assert "the inferolateral wall" in quality.worst.reasons[0]
    assert quality.worst.score == min(part.score for part in quality.worst.segments)


def test_noise_that_neighbours_share_counts_more():
    from scipy.ndimage import gaussian_filter

    series, motion, heart = aligned(snr=1000)
    white = np.random.default_rng(0).normal(size=series.frames.shape)
    found = []
    for noise in (white, gaussian_filter(white, (1, 1, 0, 0))):
        frames = abs(series.frames + 25 * noise / noise.std())
        worst = judged(replace(series, frames=frames), motion, heart).worst
        found.append((worst.noise_grain, np.mean([part.uncertainty_ms for part in worst.segments])))
    (white_grain, white_ms), (shared_grain, shared_ms) = found
    assert white_grain < 2 < 6 < shared_grain < 4 * np.pi + 2  # the area of that Gaussian's blur
    assert shared_ms > 1.4 * white_ms


def test_any_region_is_judged_from_what_is_stored():
    series, motion, heart = aligned(snr=15)
    maps = t1.fit(series)
    (quality,) = assess(series, motion, maps, [heart]).slices
    stored, pixels = quality.segments[2], segment_pixels(series, heart, 9)
    assert judge(quality, maps, 0, pixels) == replace(stored, name="", segment=None)
    one = np.zeros_like(pixels)
    one[tuple(np.argwhere(pixels)[0])] = True
    assert judge(quality, maps, 0, one).uncertainty_ms > 2 * stored.uncertainty_ms
    assert judge(quality, maps, 0, one & ~one).verdict == "fail"


def test_a_verdict_stored_without_segments_still_counts():
    series, _, heart = aligned()
    maps = t1.fit(series)
    old = SliceQuality(Verdict.REVIEW, 40, ("Why.",), (), {})
    part = judge(old, maps, 0, segment_pixels(series, heart, 9))
    assert (part.verdict, part.reasons) == ("review", ("Why.",))


def test_pixels_with_no_t1_count_against_their_segment():
    series, motion, heart = aligned()
    lost = segment_pixels(series, heart, 8) & (np.indices(SHAPE).sum(axis=0) % 2 == 0)
    quality = judged(
        changed(series, 4, lambda f: np.where(lost[..., None], np.nan, f)), motion, heart
    )
    assert flagged(quality) == [8]
    assert any("no T1" in reason for reason in quality.worst.reasons)


def test_a_wall_too_thin_for_the_pixels_is_flagged():
    quality = judged(*aligned(wall_mm=4, spacing_mm=3.0, shape=(80, 70), breathing_mm=0, snr=200))
    assert any("too thin" in reason for reason in quality.worst.reasons)


def test_doubtful_contours_are_flagged():
    series, motion, heart = aligned()
    quality = judged(series, motion, replace(heart, contour_doubt_mm=5))
    assert "contours" in quality.worst.reasons[0]


def test_points_that_may_be_swapped_matter_only_where_segments_differ():
    sound, scarred = (aligned(lesion=lesion) for lesion in (None, Lesion(30, 150, t1_ratio=1.4)))
    assert not flagged(judged(*sound[:2], replace(sound[2], swap_chance=0.5)))
    assert {7, 10} <= set(flagged(judged(*scarred[:2], replace(scarred[2], swap_chance=0.5))))


def test_breathing_in_step_with_the_inversions_leaves_a_thin_wall_in_doubt():
    series, motion, heart = aligned(wall_mm=4.5, snr=200)
    early = np.exp(-series.times_ms[0] / 600)
    early -= early.mean()
    drift = np.linspace(-1, 1, 8)
    drift -= early * (drift @ early) / (early @ early)

    def worst(depth):
        field = np.zeros_like(motion.displacement_mm)
        field[..., 0] = 6 * depth / np.ptp(depth)
        return judged(series, t1.Motion(field, series.geometry), heart).worst

    assert worst(early).score < worst(drift).score - 5


def test_trains_that_have_not_recovered_are_flagged():
    quality = judged(*aligned(pattern="4(1)3(1)2", heart_rate_bpm=120))
    assert "heart rate" in " ".join(quality.worst.reasons)


@pytest.mark.parametrize("fault", Fault)
@pytest.mark.parametrize("has_heart", [False, True])
def test_a_faulty_frame_is_named(fault, has_heart):
    series, _, heart = simulated(fault=fault, fault_frame=3, snr=60)
    motion = t1.register(series)
    worst = judged(motion.apply(series), motion, heart if has_heart else None).worst
    assert worst.suspect_frames == (3,)
    assert worst.reasons[0].startswith("Frame 3 ")


def test_a_refit_is_offered_with_its_effect_where_it_helps():
    series, motion, heart = aligned()
    series = changed(series, 1, noisy(200))
    quality = judged(series, motion, heart)
    refit = judged(series, motion, heart, FitOptions(exclude=quality.refit_exclude))
    assert (quality.worst.verdict != "pass", quality.refit_exclude) == (True, (1,))
    assert refit.worst.verdict == "pass"
    before, after = (t1.fit(series, exclude=frames).t1_ms for frames in ((), (1,)))
    segments = [segment_pixels(series, heart, number) for number in range(7, 13)]
    changes = [np.nanmedian(after[at]) - np.nanmedian(before[at]) for at in segments]
    assert f"{min(changes):+.0f} to {max(changes):+.0f} ms" in quality.refit_effect
    assert not judged(series, motion, heart, try_refit=False).refit_exclude


def test_a_mistrigger_that_leaves_t1_alone_is_named_but_passes():
    series, motion, heart = aligned()
    offset_mm = PIXEL_MM * (np.moveaxis(np.indices(SHAPE), 0, -1) - heart.centre)
    radius_mm = np.linalg.norm(offset_mm, axis=-1, keepdims=True)
    field = motion.displacement_mm.copy()
    field[:, :, 0, 4] -= 0.3 * offset_mm * np.exp(-((radius_mm / 45) ** 4))
    quality = judged(series, t1.Motion(field, series.geometry), heart)
    assert (quality.worst.verdict, quality.worst.suspect_frames) == ("pass", (4,))
    assert "another size" in quality.worst.reasons[0]
    assert "at most 0." in quality.worst.reasons[1]
    assert not quality.refit_exclude


def test_two_corrupt_frames_are_both_named():
    series, motion, heart = aligned(pattern="3(3)3(3)5")
    worst = judged(changed(series, [2, 8], noisy(200)), motion, heart).worst
    assert worst.suspect_frames == (2, 8)
    assert all(f"frame {frame}" in worst.reasons[0].lower() for frame in (2, 8))


@pytest.mark.parametrize("gain", [0, 0.5, np.nan])
@pytest.mark.parametrize("has_heart", [False, True])
def test_a_dim_or_missing_frame_is_named(gain, has_heart):
    series, motion, heart = aligned()
    quality = judged(changed(series, 2, lambda f: gain * f), motion, heart if has_heart else None)
    assert quality.worst.verdict != "pass"
    assert quality.worst.suspect_frames == quality.refit_exclude == (2,)


@pytest.mark.parametrize("scheme", ["shmolli", "sasha"])
def test_no_refit_is_offered_without_a_frame_that_t1_needs(scheme):
    series, motion, heart = aligned(scheme=scheme)
    quality = judged(changed(series, 0, noisy(150)), motion, heart)
    assert quality.worst.verdict != "pass"
    assert (quality.worst.suspect_frames, quality.refit_exclude) == ((0,), ())


@pytest.mark.parametrize("has_heart", [False, True])
@pytest.mark.parametrize(("scheme", "size"), [("molli", 1), ("none", 1), ("molli", 0.08)])
def test_uncorrected_breathing_is_flagged_in_a_subject_of_any_size(has_heart, scheme, size):
    series, _, heart = simulated(2, breathing_mm=6, scheme=scheme)
    series = t1.Series.from_array(series.frames, series.times_ms, size * PIXEL_MM, scheme)
    worst = judged(series, None, heart if has_heart else None).worst
    assert any("not aligned" in reason for reason in worst.reasons)
    assert 2 < worst.figures["misalignment_mm"] / size < 7


def test_a_still_series_passes_without_registration():
    series, _, heart = simulated(2, breathing_mm=0, contraction=0)
    assert judged(series, None, heart).worst.verdict == "pass"


def test_another_method_s_leftover_motion_is_measured_on_request():
    series, truth, heart = simulated(2, breathing_mm=12)
    half = t1.Motion(0.5 * truth.motion.displacement_mm, series.geometry)
    worst = judged(half.apply(series), half, heart, remeasure=True).worst
    assert any("not aligned" in reason for reason in worst.reasons)


def test_a_folded_field_fails():
    series, motion, heart = aligned()
    field = motion.displacement_mm.copy()
    field[..., 0] += 6 * np.sin(np.arange(128) / 2)[:, None, None, None]
    quality = judged(series, t1.Motion(field, series.geometry), heart).worst
    assert quality.verdict == "fail"
    assert "folds" in quality.reasons[0]


def test_a_mask_is_judged_where_there_is_no_heart():
    series, motion, _ = aligned(snr=60)
    mask = np.zeros(SHAPE, bool)
    mask[50:70, 50:70] = True
    series = replace(
        series, frames=np.where(mask[..., None, None], noisy(150)(series.frames), series.frames)
    )
    assert judged(series, motion, mask=mask).worst.score < 50 < judged(series, motion).worst.score


def test_each_slice_has_its_own_verdict():
    sound = simulated(2, breathing_mm=0, contraction=0)[0]
    noise = np.random.default_rng(0).rayleigh(20, sound.frames.shape)
    frames = np.concatenate([sound.frames, noise, 0 * noise], axis=2)
    series = t1.Series.from_array(frames, sound.times_ms, PIXEL_MM, "molli")
    quality = judged(series)
    assert [part.verdict == "pass" for part in quality.slices] == [True, False, False]
    assert quality.worst is quality.slices[2]
    assert judged(series, known={2: quality.slices[0]}).worst.score == quality.slices[1].score


@settings(max_examples=8)
@given(st.permutations(range(8)), st.sampled_from([1e-3, 1e7]))
def test_frame_order_and_scale_change_nothing(order, scale):
    series, motion, heart = aligned(fault="corrupt", fault_frame=3, snr=60)
    other = replace(
        series, frames=scale * series.frames[..., order], times_ms=series.times_ms[:, order]
    )
    reordered = t1.Motion(motion.displacement_mm[:, :, :, order], series.geometry)
    before, after = judged(series, motion, heart).worst, judged(other, reordered, heart).worst
    assert after.score == pytest.approx(before.score, abs=0.3)
    assert sorted(order[frame] for frame in after.suspect_frames) == list(before.suspect_frames)


@pytest.mark.parametrize("has_heart", [False, True])
@pytest.mark.parametrize("change", ["flip", "turn", "crop", "round"])
def test_how_a_series_is_stored_hardly_moves_the_score(has_heart, change):
    series, truth, _ = simulated(3, snr=15)
    move = {"flip": np.flipud, "turn": np.rot90, "crop": lambda x: x[3:, :-2]}.get(change, np.copy)
    marks = np.zeros(SHAPE, int)
    marks[tuple(truth.insertions.round().astype(int).T)] = 1, 2

    def score(move, pixel_mm):
        stored = t1.Series.from_array(move(series.frames), series.times_ms, pixel_mm, "molli")
        points = [np.argwhere(move(marks) == mark)[0] for mark in (1, 2)]
        heart = Heart.from_labels(move(truth.labels[:, :, 0]), points)
        motion = t1.register(stored)
        return judged(motion.apply(stored), motion, heart if has_heart else None).worst.score

    assert score(move, 2.0 if change == "round" else 1.8) == pytest.approx(
        score(np.copy, 1.8), abs=4
    )


@settings(max_examples=40)
@given(st.integers(1, 40), st.integers(1, 40), st.integers(1, 12), st.sampled_from([0.1, 1.5, 9]))
def test_any_size_gets_a_verdict(width, height, count, spacing_mm):
    rng = np.random.default_rng(width)
    times = 100 + 400 * np.arange(count) if count > 3 else None
    frames = rng.random((width, height, count))
    series = t1.Series.from_array(frames, times, spacing_mm, "none" if times is None else "ir")
    motion = t1.Motion(rng.normal(0, 0.01, (width, height, 1, count, 2)), series.geometry)
    for known in (motion, None):
        assert 0 <= judged(series, known).worst.score <= 100


def test_a_mask_of_another_size_is_refused():
    with pytest.raises(t1.InputError, match="does not fit"):
        assess(aligned()[0], mask=np.ones((4, 4)))


def test_real_breath_holds_pass(shared):
    folders = sorted((shared / "yardstick/cases/still").glob("*/series"))
    assert folders
    for folder in folders:
        (series,) = t1.read(folder)
        motion = t1.register(series)
        corrected = motion.apply(series)
        assert assess(corrected, motion, t1.fit(corrected)).worst.verdict == "pass"
