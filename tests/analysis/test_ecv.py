from dataclasses import replace

import numpy as np
import pytest
from pairs import outline_of, pair_errors

import t1reg_classic as t1
from t1reg_classic.analysis.ecv import as_haematocrit
from t1reg_classic.simulate import Case, Tissue, simulate

CASE = Case(scheme="sasha", shape=(112, 96), breathing_mm=0, contraction=0, snr=150, wall_mm=11)


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    def fit(series):
        out = tmp_path_factory.mktemp("out")
        return t1.process(series, out, t1.Options(None, report=False)).result

    return fit


@pytest.fixture(scope="module")
def truth():
    return simulate(1, CASE).truth


@pytest.fixture(scope="module")
def native(fitted, truth):
    return fitted(truth.still)


@pytest.fixture(scope="module")
def post(fitted):
    return fitted(simulate(1, CASE, post_contrast=True, hold_offset_mm=8).series)


def moved(series, change):
    return replace(
        series, geometry=t1.Geometry(series.geometry.shape, change @ series.geometry.affine)
    )


def shift(*mm):
    return np.column_stack([np.eye(4)[:, :3], [*mm, 1]])


def wall_ecv(found):
    return next(row for row in found.table.rows if row["region"] == "wall")["ecv_median_pct"]


def test_ecv_is_the_simulated_one_and_blood_is_clear_of_muscle(native, post, truth):
    found = t1.ecv(native, post, outline_of(truth), 0.42)
    values = [row["ecv_median_pct"] for row in found.table.rows]
    assert values == pytest.approx([26] * 8 + [58], abs=1)
    (facts,) = found.record["slices"]
    assert facts["blood_t1_native_ms"] == pytest.approx(truth.tissue_t1_ms[Tissue.BLOOD], rel=0.01)
    assert facts["shift_mm"] == pytest.approx(8, abs=1.5)
    assert not found.table.slices[0].regions[-1].pixels[truth.tissues[..., 0] != Tissue.BLOOD].any()
    assert found.geometry.matches(native.geometry)


def test_the_sd_map_gives_the_scatter_of_uniform_wall(fitted):
    case = replace(CASE, snr=50, wall_mm=16)
    before, after = simulate(1, case), simulate(1, case, post_contrast=True)
    outline = outline_of(before.truth, endo_margin_pct=30, epi_margin_pct=30)
    wall = t1.ecv(fitted(before.series), fitted(after.series), outline, 0.42).table.rows[-2]
    assert wall["ecv_fit_sd_pct"] == pytest.approx(wall["ecv_spatial_sd_pct"], rel=0.25)


@pytest.mark.parametrize("way", range(8))
def test_moving_pairs_match_still_ones_however_they_are_stored(way, tmp_path):
    errors = pair_errors(way, way, tmp_path, shape=(128, 112), snr=80)
    assert max(errors["native_t1_pct"].max(), errors["post_t1_pct"].max()) <= 1.5
    assert errors["ecv_points"].max() <= 1
    assert errors["lesion_found"]


def test_another_field_of_view_and_more_slices_are_matched_by_geometry(native, post, truth, fitted):
    source = post.corrected
    cropped = source.frames[7:, :-5]
    frames = np.concatenate([cropped[::-1], cropped], axis=2)
    geometry = t1.Geometry(frames.shape[:3], source.geometry.affine @ shift(7, 0, -1))
    other = fitted(t1.Series(frames, geometry, source.times_ms[0], source.scheme))
    found = t1.ecv(native, other, outline_of(truth), 0.42)
    assert found.record["slices"][0]["post_slice"] == 1
    assert wall_ecv(found) == pytest.approx(26, abs=0.5)


def test_two_small_patches_do_in_place_of_contours(native, post, truth):
    regions = t1.segments(native, outline_of(truth)).slices[0].regions
    patches = regions[-1].pixels + 2 * regions[1].pixels
    found = t1.ecv(native, post, t1.Outline(patches), 0.42)
    assert [row["region"] for row in found.table.rows] == ["wall", "blood"]
    assert wall_ecv(found) == pytest.approx(26, abs=1)
    with pytest.raises(t1.InputError, match="blood_label="):
        t1.ecv(native, post, t1.Outline(patches, blood_label=2, wall_label=1), 0.42)


def test_a_synthetic_haematocrit_is_computed_and_labelled(native, post, truth):
    found = t1.ecv(native, post, outline_of(truth), t1.SyntheticHaematocrit(800, -0.1))
    haematocrit = 800 / found.record["slices"][0]["blood_t1_native_ms"] - 0.1
    assert {row["haematocrit_from"] for row in found.table.rows} == {"synthetic"}
    assert wall_ecv(found) == pytest.approx(26 * (1 - haematocrit) / 0.58, abs=0.5)
    with pytest.raises(t1.InputError, match="synthetic haematocrit"):
        t1.ecv(native, post, outline_of(truth), t1.SyntheticHaematocrit(0.8, -0.1))


@pytest.mark.parametrize("given", [0.42, 42, "0.42", "0,42", "42", "42%", " 42 % "])
def test_a_haematocrit_is_a_fraction_or_a_percentage(given):
    assert as_haematocrit(given) == pytest.approx(0.42)


@pytest.mark.parametrize("given", ["0.42%", 4.2, 1, 420, -0.42, "nan", "high", ""])
def test_an_implausible_haematocrit_is_refused(given):
    with pytest.raises(t1.InputError, match="haematocrit"):
        as_haematocrit(given)


def test_swapped_or_repeated_inputs_are_refused(native, post, truth):
    for pair, cause in {(post, native): "swapped", (native, native): "one of each"}.items():
        with pytest.raises(t1.InputError, match=cause):
            t1.ecv(*pair, outline_of(truth), 0.42)


TILT = np.array([[1, 0, 0, 0], [0, 0.96, -0.28, 0], [0, 0.28, 0.96, 0], [0, 0, 0, 1]])


@pytest.mark.parametrize(
    ("change", "cause"),
    [(shift(0, 0, 8), "8.0 mm apart"), (TILT, "tilted"), (shift(300, 0, 0), "outside")],
)
def test_slices_in_another_place_are_refused(native, post, truth, fitted, change, cause):
    with pytest.raises(t1.InputError, match=cause):
        t1.ecv(native, fitted(moved(post.corrected, change)), outline_of(truth), 0.42)


def test_other_anatomy_in_the_same_place_is_refused(native, truth, fitted):
    other = simulate(2, CASE, post_contrast=True, rotation_deg=120, off_centre_mm=(35, 20)).series
    with pytest.raises(t1.InputError, match="do not correspond"):
        t1.ecv(native, fitted(other), outline_of(truth), 0.42)


def test_each_marked_slice_of_a_stack_is_measured(native, post, truth, fitted):
    def stack(result):
        series = result.corrected
        frames = series.frames.repeat(3, axis=2)
        return fitted(t1.Series.from_array(frames, series.times_ms[0], (1.5, 1.5, 8), "sasha"))

    pair, mask = (stack(native), stack(post)), truth.labels * [1, 0, 1]
    outline = replace(outline_of(truth), mask=mask)
    with pytest.raises(t1.InputError, match="slice_index="):
        t1.ecv(*pair, outline, 0.42)
    outlines = [replace(outline, slice_index=0), replace(outline, slice_index=2, level="apical")]
    found = t1.ecv(*pair, outlines, 0.42)
    assert [row["segment"] for row in found.table.rows if row["segment"]] == list(range(7, 17))
    assert [part["post_slice"] for part in found.record["slices"]] == [0, 2]
    assert np.isnan(found.ecv_pct[:, :, 1]).all()
