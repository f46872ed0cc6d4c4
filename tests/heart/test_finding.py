import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import binary_fill_holes, label

import t1reg_classic as t1
from t1reg_classic.contours import Heart
from t1reg_classic.heart.finding import SHIPPED, find_hearts
from t1reg_classic.simulate import random_case, simulate

STILL = {"breathing_mm": 0, "contraction": 0}


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


def degrees_off(heart, truth):
    centre = np.argwhere(truth.labels[:, :, 0]).mean(axis=0)
    found, true = (
        (np.array(points) - centre) @ [1, 1j]
        for points in ([heart.rv_anterior, heart.rv_inferior], truth.insertions)
    )
    return np.abs(np.angle(found / true, deg=True)).max()


def check(series, truth, least_dice=0.9):
    (heart,) = find_hearts(series)
    labels = heart.labels(series.geometry.shape)
    assert dice(labels == 2, truth.labels[:, :, 0] == 2) > least_dice
    assert dice(labels == 3, truth.right_ventricle[:, :, 0]) > 0.8
    assert degrees_off(heart, truth) < 12
    return heart


@pytest.fixture(scope="module")
def plain():
    return simulate(1, **STILL)


@pytest.mark.parametrize(
    "changes",
    [
        {"post_contrast": True, "ecv": 0.22},
        {"scheme": "sasha", "rotation_deg": 130, "mirrored": True},
        {"scheme": "ir", "off_centre_mm": (70, -40), "rotation_deg": 250},
        {"scheme": "none", "varied": True},
        {"phase": True, "spacing_mm": (1.2, 2.0), "rotation_deg": 40},
        {"disease": "hypertrophy", "varied": True},
        {"disease": "dilatation"},
        {"disease": "infarct"},
        {"shape": (80, 80), "off_centre_mm": (0, 10)},
        {"shape": (400, 300), "spacing_mm": 2.0},
    ],
    ids=str,
)
def test_the_heart_is_found(changes):
    assert check(*simulate(3, **STILL, **changes)).swap_chance < 0.1


@pytest.mark.parametrize("level", ["basal", "mid", "apical"])
def test_the_level_shows(level):
    cases = (simulate(seed, level=level, varied=seed > 1, **STILL) for seed in range(5))
    seen = [find_hearts(series)[0].level for series, _ in cases]
    assert seen.count(level) >= 3


@settings(max_examples=10)
@given(st.integers(0, 10_000))
def test_the_wall_is_a_closed_ring_even_where_it_is_thinner_than_a_pixel(seed):
    case = random_case(seed, wall_mm=3, spacing_mm=2.6, level="mid", post_contrast=False, **STILL)
    series = simulate(seed, case).series
    labels = find_hearts(series)[0].labels(series.geometry.shape)
    assert label(labels == 2)[1] == 1
    np.testing.assert_array_equal(binary_fill_holes(labels == 2) & (labels != 2), labels == 1)


@pytest.mark.parametrize("view", ["long-axis", "abdomen", "phantom"])
@pytest.mark.parametrize("varied", [False, True])
def test_other_views_have_no_heart(view, varied):
    assert find_hearts(simulate(5, view=view, varied=varied, **STILL).series) == (None,)


def test_each_slice_is_its_own_and_empty_ones_have_no_heart(plain):
    frames = plain.series.frames
    noise = np.random.default_rng(0).rayleigh(10, frames.shape)
    stack = np.concatenate([0 * frames, frames, np.nan * frames, noise], axis=2)
    series = t1.Series.from_array(stack, plain.series.times_ms[0], 1.5, "molli")
    assert find_hearts(series) == (None, *find_hearts(plain.series), None, None)


def test_neither_the_frames_order_nor_their_units_matter(plain):
    series = plain.series
    other = replace(
        series, frames=1e-6 * series.frames[..., ::-1], times_ms=series.times_ms[:, ::-1]
    )
    (first,), (second,) = find_hearts(series), find_hearts(other)
    np.testing.assert_allclose(first.epicardium, second.epicardium, atol=0.02)


def test_missing_times_frames_and_samples_are_borne(plain):
    frames = plain.series.frames.copy()
    frames[..., 2], frames[:10] = np.nan, np.nan
    check(t1.Series.from_array(frames, None, 1.5), plain.truth)


def test_a_mouse(plain):
    series = plain.series
    mouse = t1.Series.from_array(series.frames, series.times_ms, 0.12, "molli")
    assert check(mouse, plain.truth).contour_doubt_mm < 0.1


def test_doubt_grows_with_the_error():
    clear, noisy = (find_hearts(simulate(1, snr=snr, **STILL).series)[0] for snr in (60, 3))
    assert 0 < 1.5 * clear.contour_doubt_mm < noisy.contour_doubt_mm


def test_without_a_chest_the_side_is_in_doubt_until_an_oblique_affine_settles_it():
    series, truth = simulate(2, view="excised", varied=True, **STILL)
    assert find_hearts(series)[0].swap_chance > 0.1
    across = np.subtract(*truth.insertions) @ [1, 1j]
    normal, up = np.array([2, 1, -1]) / 6**0.5, np.array([0, 1, 1]) / 2**0.5
    for sign in (1, -1):
        axes = (sign * up + 1j * np.cross(normal, up)) * (across / abs(across))
        affine = np.eye(4)
        affine[:3, :3] = np.column_stack([1.5 * axes.real, 1.5 * axes.imag, 8 * normal])
        (heart,) = find_hearts(replace(series, geometry=t1.Geometry(series.geometry.shape, affine)))
        assert degrees_off(heart, replace(truth, insertions=truth.insertions[::sign])) < 15
        assert heart.swap_chance < 0.01


def test_true_contours_give_the_true_labels_back(plain):
    labels = plain.truth.labels[:, :, 0]
    traced = Heart.from_labels(labels, plain.truth.insertions).labels(labels.shape)
    assert dice(traced == 2, labels == 2) > 0.98


@pytest.mark.parametrize("content", [None, b"", b"not a network"])
def test_other_files_are_refused_as_weights(plain, tmp_path, content):
    file = tmp_path / "weights.onnx"
    if content is not None:
        file.write_bytes(content)
    with pytest.raises(t1.InputError, match="contour weights"):
        find_hearts(plain.series, weights=file)


def test_it_is_small_and_needs_neither_pytorch_nor_scipy():
    assert SHIPPED.stat().st_size < 8e6
    code = (
        "import sys; sys.modules.update(torch=None, scipy=None, onnx=None)\n"
        "import numpy as np, t1reg_classic as t1\n"
        "from t1reg_classic.heart.finding import find_hearts\n"
        "assert find_hearts(t1.Series.from_array(np.ones((9, 7, 3)), None, 1)) == (None,)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    "name",
    [
        "kidney-molli-breathing",
        "philips-enhanced-molli-kidney",
        "siemens-shmolli-phantom",
        "ir-phantoms/siemens",
    ],
)
def test_real_kidneys_and_phantoms_have_no_heart(shared, name):
    (series,) = t1.read(shared / "scans" / name)
    assert not any(find_hearts(series))


@pytest.mark.parametrize("name", ["stone-s1-3", "stone-s2-2", "stone-s4-2"])
def test_real_hearts(shared, name):
    import nibabel

    folder = shared / "yardstick" / "cases" / "stone" / name
    (series,) = t1.read(folder / "series")
    motion = t1.register(series)
    drawn = motion.warp_labels(np.asarray(nibabel.load(folder / "labels.nii.gz").dataobj, np.uint8))
    (heart,) = find_hearts(motion.apply(series))
    assert dice(heart.labels(drawn.shape) == 2, (drawn[:, :, 0] == 2).mean(axis=-1) > 0.5) > 0.8


def test_a_faint_real_heart_that_the_quick_look_misses(shared):
    (series,) = t1.read(shared / "yardstick" / "cases" / "multimap" / "multimap-s1-3" / "series")
    assert all(find_hearts(t1.register(series).apply(series)))
