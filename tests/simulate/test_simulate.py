import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import binary_erosion, distance_transform_edt

import t1reg_classic as t1
from t1reg_classic.simulate import Fault, Lesion, Tissue, random_case, simulate

SMALL = {"shape": (96, 80), "spacing_mm": 2.0}
STILL = {"breathing_mm": 0, "contraction": 0}


def core(truth, tissue):
    return binary_erosion((truth.tissues == tissue) & (truth.labels > 0), np.ones((3, 3, 1)))


@settings(max_examples=12)
@given(st.integers(0, 10_000), st.sampled_from([0, 0.5, 1]))
def test_the_true_motion_aligns_any_case(seed, predeform):
    case = random_case(seed, predeform=predeform, snr=1e4, hold_offset_mm=seed % 7, **SMALL)
    series, truth = simulate(seed, case)
    heart = truth.labels > 0
    assert np.abs(truth.forward.then(truth.motion).displacement_mm[heart]).max() < 0.25
    assert truth.motion.jacobian()[heart].min() > 0
    before, after = (
        np.abs(frames - truth.still.frames)[heart].mean()
        for frames in (series.frames, truth.motion.apply(series).frames)
    )
    assert after <= max(before / 2, 0.02 * truth.still.frames[heart].max())
    moved = truth.motion.warp_labels(truth.frame_labels)
    assert (moved == truth.labels[..., None])[heart].mean() > 0.9


def test_a_seed_repeats_and_another_differs():
    first, again, other = (simulate(seed, **SMALL).series.frames for seed in (4, 4, 5))
    np.testing.assert_array_equal(first, again)
    assert np.abs(first - other).mean() > 10


def test_no_motion_is_exactly_none():
    series, truth = simulate(1, **SMALL, **STILL)
    assert not truth.motion.displacement_mm.any()
    np.testing.assert_array_equal(series.frames, truth.still.frames)


@pytest.mark.parametrize(("rotation", "angle", "axis"), [(0, 0, 0), (90, 0, 1), (0, 90, 1)])
def test_breathing_has_its_range_and_direction(rotation, angle, axis):
    truth = simulate(2, breathing_mm=20, breathing_deg=angle, rotation_deg=rotation).truth
    travel_mm = np.ptp(truth.motion.displacement_mm[truth.labels > 0].mean(axis=0), axis=0)
    assert travel_mm[axis] == pytest.approx(20, rel=0.15)
    assert travel_mm[1 - axis] < 4


def test_organs_slide_past_the_chest_wall():
    truth = simulate(2, breathing_mm=20, breathing_deg=0).truth
    travel_mm = np.ptp(truth.motion.displacement_mm[..., 0], axis=3)
    ribs, liver = (np.median(travel_mm[truth.tissues == t]) for t in (Tissue.BONE, Tissue.LIVER))
    assert ribs < 3 < 16 < liver


@pytest.mark.parametrize("post_contrast", [False, True])
@pytest.mark.parametrize(
    "protocol",
    [
        {},
        {"pattern": "3(3)3(3)5", "heart_rate_bpm": 45},
        {"phase": True},
        *({"scheme": s} for s in ("shmolli", "sasha", "ir")),
    ],
)
def test_a_fit_gives_the_true_t1(protocol, post_contrast):
    series, truth = simulate(
        3, **SMALL, **STILL, **protocol, post_contrast=post_contrast, snr=300, wall_mm=12
    )
    t1_ms = t1.fit(series).t1_ms
    for tissue in (Tissue.BLOOD, Tissue.MYOCARDIUM):
        true_ms = truth.tissue_t1_ms[tissue]
        assert truth.t1_ms[core(truth, tissue)] == pytest.approx(true_ms)
        assert np.median(t1_ms[core(truth, tissue)]) == pytest.approx(true_ms, rel=0.03)


def test_contrast_keeps_the_anatomy_and_has_the_given_ecv():
    native, post = (
        simulate(6, **SMALL, post_contrast=post, ecv=0.31, haematocrit=0.4).truth
        for post in (False, True)
    )
    wall, blood = (
        1 / post.tissue_t1_ms[tissue] - 1 / native.tissue_t1_ms[tissue]
        for tissue in (Tissue.MYOCARDIUM, Tissue.BLOOD)
    )
    assert 0.6 * wall / blood == pytest.approx(0.31)
    np.testing.assert_array_equal(native.labels, post.labels)


@pytest.mark.parametrize("mirrored", [False, True])
def test_insertions_and_lesion_lie_where_they_should(mirrored):
    spacing = np.array([1.0, 1.25])
    truth = simulate(
        7,
        spacing_mm=tuple(spacing),
        mirrored=mirrored,
        rotation_deg=130,
        off_centre_mm=(20, -15),
        wall_mm=12,
        lesion=Lesion(diameter_mm=8, angle_deg=60),
    ).truth
    to_wall_mm = distance_transform_edt(truth.frame_labels[:, :, 0] != 2, (*spacing, 1e3))
    for frame, points in enumerate(truth.frame_insertions.round().astype(int)):
        assert (to_wall_mm[*points.T, frame] < 2).all()
    centre = np.argwhere(truth.labels[..., 0] > 0).mean(axis=0)
    np.testing.assert_allclose((centre - (95.5, 79.5)) * spacing, (20, -15), atol=1)
    lesion = np.argwhere(truth.tissues[..., 0] == Tissue.LESION)
    assert len(lesion) * spacing.prod() == pytest.approx(np.pi * 16, rel=0.2)
    points = np.vstack([truth.insertions, lesion.mean(axis=0)])
    anterior, inferior, patch = ((points - centre) * spacing) @ [1, 1j]
    septum = np.sign(np.angle(inferior / anterior))
    assert septum * np.angle(patch / anterior, deg=True) == pytest.approx(60, abs=3)


def test_noise_is_rician_at_the_given_snr():
    series, truth = simulate(1, **STILL, snr=20)
    air = series.frames[binary_erosion(truth.tissues == Tissue.AIR, np.ones((5, 5, 1)))]
    assert air.mean() == pytest.approx(300 / 20 * np.sqrt(np.pi / 2), rel=0.03)


def test_opposite_signs_cancel_within_a_pixel():
    series, truth = simulate(1, **STILL, scheme="ir", snr=1e4, heart_rate_bpm=80, phase=True)
    frames = series.real_frames()
    blood, wall = (np.median(frames[core(truth, t)], 0) for t in (Tissue.BLOOD, Tissue.MYOCARDIUM))
    frame = np.argmin(blood * wall)
    assert blood[frame] < 0 < wall[frame]
    assert np.abs(frames[truth.labels == 1, frame]).min() < 0.05 * wall[frame]


@pytest.mark.parametrize("fault", Fault)
def test_a_fault_changes_its_frame_alone(fault):
    sound = simulate(8, **SMALL).series
    series, truth = simulate(8, **SMALL, fault=fault, fault_frame=3)
    change = np.abs(series.frames - sound.frames)[truth.labels > 0].mean(axis=0)
    assert truth.fault_frame == 3
    assert np.flatnonzero(change).tolist() == [3]
    assert change[3] > 10


def test_a_series_without_times():
    series = simulate(1, **SMALL, scheme="none").series
    assert (series.times_ms, series.n_frames) == (None, 10)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"ecv": 26}, "ecv must be"),
        ({"snr": np.nan}, "snr must be"),
        ({"shape": (5000, 64)}, "limits"),
        ({"shape": (2048, 2048), "spacing_mm": (0.3, 5)}, "too much"),
        ({"pattern": "5-3-3"}, "looks like"),
        ({"pattern": "5(3)3", "scheme": "sasha"}, "only MOLLI"),
        ({"fault": "flow"}, "unknown fault"),
        ({"fault": "corrupt", "fault_frame": 8}, "from 0 to 7"),
        ({"lesion": Lesion(-3)}, "lesion"),
    ],
)
def test_refusals_name_the_cause(changes, cause):
    with pytest.raises(t1.InputError, match=cause):
        simulate(**changes)


def test_it_runs_without_the_readers_libraries():
    code = """
import sys
from pathlib import Path
sys.modules.update(dict.fromkeys(["itk", "SimpleITK", "pydicom", "numba"]))
from t1reg_classic.simulate import simulate
simulate(shape=(32, 32))
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_demo_series_is_the_documented_one():
    (series,) = t1.read(Path(__file__).parents[2] / "data" / "demo")
    case = {"breathing_mm": 12, "snr": 50, "lesion": Lesion(16, 210), "off_centre_mm": (0, 12)}
    made = simulate(5, shape=(160, 128), **case).series
    np.testing.assert_allclose(series.frames, made.frames, atol=1)
    np.testing.assert_allclose(series.times_ms, made.times_ms)
