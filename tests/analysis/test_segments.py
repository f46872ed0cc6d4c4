from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pairs import outline_of, storage, stored

import t1reg_classic as t1
from t1reg_classic.simulate import Lesion, simulate

SHAPE, SPACING_MM, CENTRE = (90, 70), np.array([1.0, 1.4]), np.array([50.0, 30.0])
OFFSETS_MM = (np.moveaxis(np.indices(SHAPE), 0, -1) - CENTRE) * SPACING_MM
RADIUS_MM = np.linalg.norm(OFFSETS_MM, axis=-1)
LABELS = np.select([RADIUS_MM < 20, RADIUS_MM < 30], [1, 2])
ORDERS = {"basal": [2, 3, 4, 5, 6, 1], "mid": [8, 9, 10, 11, 12, 7], "apical": [14, 15, 16, 13]}


def point(angle_deg, radius_mm=30):
    angle = np.radians(angle_deg)
    return tuple(CENTRE + radius_mm * np.array([np.cos(angle), np.sin(angle)]) / SPACING_MM)


OUTLINE = t1.Outline(LABELS, point(0), point(120), "mid")


def maps_of(t1_ms, way=0):
    image = stored(np.atleast_3d(t1_ms).astype(np.float32), way)
    affine = np.diag([*SPACING_MM, 8, 1]) @ storage(way, SHAPE)
    sd, status = np.where(np.isnan(image), np.nan, 20), np.isnan(image).astype(np.uint8)
    return t1.Maps(image, sd, image, image, image, image, status, t1.Geometry(image.shape, affine))


def measure(t1_ms, outline=OUTLINE, **changes):
    rows = t1.segments(maps_of(t1_ms), replace(outline, **changes)).rows
    return {row["region"]: row for row in rows}


PLAIN = np.choose(LABELS, [300, 1600, 1000]).astype(float)


@given(st.sampled_from(list(ORDERS)), st.integers(0, 359), st.booleans(), st.integers(0, 7))
def test_numbering_is_right_however_the_heart_lies_or_is_stored(level, start_deg, mirrored, way):
    sense, order = -1 if mirrored else 1, np.array(ORDERS[level])
    angle_deg = sense * (np.degrees(np.arctan2(*OFFSETS_MM.T[::-1]).T) - start_deg)
    sector = (angle_deg - 15 * (level == "apical")) % 360 // (360 / order.size)
    t1_ms = np.where(LABELS == 2, 1000 + 10 * order[sector.astype(int) % order.size], 1600)
    back = np.linalg.inv(storage(way, SHAPE))
    points = [back[:2] @ (*point(start_deg + sense * turn), 0, 1) for turn in (0, 120)]
    rows = t1.segments(maps_of(t1_ms, way), t1.Outline(stored(LABELS, way), *points, level)).rows
    numbered = [row for row in rows if row["segment"]]
    assert [row["segment"] for row in numbered] == sorted(order)
    for row in numbered:
        assert row["t1_median_ms"] == 1000 + 10 * row["segment"]
        assert row["t1_mean_ms"] == pytest.approx(row["t1_median_ms"], abs=2)
    assert [row["region"] for row in rows[order.size :]] == ["septum", "wall", "blood"]
    assert sum(row["pixels"] for row in numbered) == rows[-2]["pixels"]
    septal = [row for row in numbered if row["segment"] in (2, 3, 8, 9, 14)]
    assert sum(row["pixels"] for row in septal) == rows[-3]["pixels"]


def test_figures_leave_out_failed_pixels_and_count_them():
    t1_ms = PLAIN + np.random.default_rng(0).normal(0, 30, SHAPE)
    t1_ms[::4] = np.nan
    row = measure(t1_ms, endo_margin_pct=0, epi_margin_pct=0)["wall"]
    values = t1_ms[LABELS == 2]
    assert (row["pixels"], row["t1_fit_sd_ms"]) == (values.size, 20)
    assert row["valid_share"] == pytest.approx(np.isfinite(values).mean(), abs=1e-3)
    expected = np.nanmean(values), np.nanmedian(values), np.nanstd(values, ddof=1)
    found = [row[f"t1_{name}_ms"] for name in ("mean", "median", "spatial_sd")]
    assert found == pytest.approx(expected, abs=0.01)


def test_a_segment_without_a_valid_pixel_is_empty_not_zero():
    row = measure(np.where(OFFSETS_MM[..., 0] > 0, np.nan, PLAIN))["mid anteroseptal"]
    assert (row["valid_share"], row["t1_median_ms"], row["t1_mean_ms"]) == (0, None, None)


def test_each_margin_removes_its_own_side():
    inner = np.where((RADIUS_MM > 20) & (RADIUS_MM < 21.2), 1400, PLAIN)
    assert measure(inner)["wall"]["t1_mean_ms"] == 1000
    assert measure(inner, epi_margin_pct=0)["wall"]["t1_mean_ms"] == 1000
    assert measure(inner, endo_margin_pct=0)["wall"]["t1_mean_ms"] > 1020


@pytest.mark.parametrize("label", [0, 1, 2])
@pytest.mark.parametrize(("blood_ms", "muscle_ms"), [(1600, 1000), (350, 520)])
def test_papillary_muscle_counts_as_neither_blood_nor_wall(label, blood_ms, muscle_ms):
    muscle = (RADIUS_MM < 16) & (OFFSETS_MM[..., 0] > -2)  # half of the cavity's core
    t1_ms = np.where((LABELS == 1) & ~muscle, blood_ms, muscle_ms)
    rows = measure(t1_ms, mask=np.where(muscle, label, LABELS))
    assert rows["blood"]["t1_mean_ms"] == blood_ms
    assert rows["wall"]["pixels"] == measure(t1_ms)["wall"]["pixels"]


def test_a_ring_alone_and_other_labels_give_the_same_table():
    assert measure(PLAIN, mask=2 * (LABELS == 2)) == measure(PLAIN)
    renamed = np.choose(LABELS, [0, 3, 7])
    assert measure(PLAIN, mask=renamed, blood_label=3, wall_label=7) == measure(PLAIN)


def test_a_plain_label_map_gives_a_row_for_each_label():
    rows = measure(PLAIN, t1.Outline(5 * LABELS))
    assert {name: (row["pixels"], row["t1_median_ms"]) for name, row in rows.items()} == {
        "label 5": ((LABELS == 1).sum(), 1600),
        "label 10": ((LABELS == 2).sum(), 1000),
    }


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"mask": np.choose(LABELS, [0, 2, 1])}, "blood_label="),
        ({"mask": np.where(RADIUS_MM > 45, 1, np.choose(LABELS, [0, 3, 2]))}, "blood_label="),
        ({"mask": LABELS == 2}, "no wall"),
        ({"mask": LABELS[1:]}, "shape"),
        ({"mask": 0 * LABELS}, "marks no pixel"),
        ({"mask": LABELS / 3}, "whole numbers"),
        ({"rv_inferior": point(180)}, "where the septum is"),
        ({"rv_inferior": point(0)}, "where the septum is"),
        ({"rv_inferior": (0, 69)}, "from the wall"),
        ({"rv_inferior": tuple(CENTRE)}, "from the wall"),
        ({"rv_inferior": (50, 70)}, "voxel indices"),
        ({"slice_index": 1}, "nothing in slice 1"),
        ({"level": None}, "and the level"),
        ({"frame": 0}, "saved motion"),
    ],
)
def test_what_would_give_a_wrong_table_is_refused(changes, cause):
    with pytest.raises(t1.InputError, match=cause):
        measure(PLAIN, **changes)


def test_swapped_points_on_a_truly_placed_slice_are_refused():
    axes, _ = np.linalg.qr([[1, 0, 1], [1, 1, 0], [1, -1, 1]])
    affine = np.diag([1.0, 1, 1, 1])
    affine[:3, :3] = axes * [*SPACING_MM, 8]
    maps = replace(maps_of(PLAIN), geometry=t1.Geometry((*SHAPE, 1), affine))
    # In RAS, the anterior point is the one further forward and up.
    inferior, anterior = sorted(
        [point(30), point(150)], key=lambda at: (affine[1:3, :2] @ at).sum()
    )
    assert len(t1.segments(maps, t1.Outline(LABELS, anterior, inferior, "mid")).rows) == 9
    with pytest.raises(t1.InputError, match="swapped"):
        t1.segments(maps, t1.Outline(LABELS, inferior, anterior, "mid"))


def test_a_mask_drawn_on_a_source_frame_is_carried_by_the_motion(tmp_path):
    lesion = Lesion(diameter_mm=24, angle_deg=210)
    series, truth = simulate(2, shape=(112, 96), breathing_mm=16, lesion=lesion)
    result = t1.process(series, tmp_path, t1.Options(report=False)).result
    frame = int(np.abs(truth.frame_insertions - truth.insertions).sum(axis=(1, 2)).argmax())
    drawn = t1.Outline(truth.frame_labels[..., frame], *truth.frame_insertions[frame], "mid")

    def medians(outline):
        return [row["t1_median_ms"] for row in t1.segments(result, outline).rows]

    expected = pytest.approx(medians(outline_of(truth)), rel=0.02)
    assert medians(replace(drawn, frame=frame)) == expected
    with pytest.raises(t1.InputError, match="lies in the left ventricle's"):
        medians(drawn)
