"""Measuring by a result's own contours, and what users give in their place."""

from dataclasses import replace

import numpy as np
import pytest
from pairs import fitted_with_truth, outline_of

import t1reg_classic as t1
from t1reg_classic import decisions
from t1reg_classic.acquisition import Acquisition
from t1reg_classic.analysis import ecv, segments
from t1reg_classic.simulate import Case, Lesion, simulate
from t1reg_classic.verdict import SegmentQuality

CASE = Case(shape=(112, 96), breathing_mm=0, contraction=0, snr=100, wall_mm=11, lesion=Lesion(24))


@pytest.fixture(scope="module")
def truth():
    return simulate(1, CASE).truth


@pytest.fixture(scope="module")
def native(tmp_path_factory):
    return fitted_with_truth(simulate(1, CASE), tmp_path_factory.mktemp("native"))


@pytest.fixture(scope="module")
def post(tmp_path_factory):
    simulation = simulate(1, CASE, post_contrast=True, hold_offset_mm=5)
    return fitted_with_truth(simulation, tmp_path_factory.mktemp("post"))


def column(table, name="t1_median_ms"):
    return {row["region"]: row[name] for row in table.rows}


def doubting(result, **doubt):
    return result.with_changes(hearts=[replace(result.hearts[0], **doubt)])


def test_contours_give_what_the_same_mask_gives(native, post, truth):
    own, drawn = t1.segments(native), t1.segments(native, outline_of(truth))
    assert column(own) == pytest.approx(column(drawn), rel=0.01)
    assert column(own, "pixels") == pytest.approx(column(drawn, "pixels"), rel=0.15)
    own, drawn = (t1.ecv(native, post, given, 0.42).table for given in (None, outline_of(truth)))
    assert column(own, "ecv_median_pct") == pytest.approx(column(drawn, "ecv_median_pct"), abs=0.7)


def test_each_part_that_a_user_gives_replaces_only_its_own(native, truth):
    def rows(**given):
        return t1.segments(native, t1.Outline(**given)).rows

    assert [row["segment"] for row in rows(level="apical")][:4] == [13, 14, 15, 16]
    assert rows(epi_margin_pct=60)[-2]["pixels"] < 0.5 * rows()[-2]["pixels"]
    assert rows(mask=truth.labels, level="mid") == rows(**vars(outline_of(truth)))
    centre, turn = native.hearts[0].centre, np.array([[0.5, -0.866], [0.866, 0.5]])
    anterior, inferior = (truth.insertions - centre) @ turn + centre
    turned = rows(rv_anterior=tuple(anterior), rv_inferior=tuple(inferior))
    highest = [max(own[:6], key=lambda row: row["t1_median_ms"]) for own in (rows(), turned)]
    assert abs(highest[0]["segment"] - highest[1]["segment"]) == 1


def test_swapped_points_are_refused_unless_the_found_ones_are_in_doubt(native, truth):
    anterior, inferior = map(tuple, truth.insertions)
    swapped = t1.Outline(None, inferior, anterior)
    with pytest.raises(t1.InputError, match="swapped"):
        t1.segments(native, swapped)
    assert len(t1.segments(doubting(native, swap_chance=0.4), swapped).rows) == 9
    opposite = map(tuple, 2 * native.hearts[0].centre - truth.insertions)
    with pytest.raises(t1.InputError, match="away from the right ventricle"):
        t1.segments(native, t1.Outline(None, *opposite))


def test_another_patients_mask_is_refused_unless_the_contours_are_in_doubt(native):
    other = outline_of(simulate(2, CASE, off_centre_mm=(9, -6)).truth)
    with pytest.raises(t1.InputError, match="drawn on this patient"):
        t1.segments(native, other)
    assert len(t1.segments(doubting(native, contour_doubt_mm=4), other).rows) == 9


@pytest.mark.parametrize("found", [True, False])
def test_labels_that_call_the_right_ventricle_blood_are_refused(native, post, truth, found):
    result = native if found else native.with_changes(hearts=[None])
    labels = np.where(truth.right_ventricle, 1, np.choose(truth.labels, [0, 3, 2]))
    with pytest.raises(t1.InputError, match=r"its labels are 1, 2, 3.*blood_label="):
        t1.ecv(result, post, t1.Outline(labels), 0.42)
    named = t1.ecv(result, post, t1.Outline(labels, blood_label=3), 0.42)
    assert column(named.table, "ecv_median_pct")["blood"] == pytest.approx(58, abs=0.5)


def test_without_a_heart_the_refusal_says_what_to_give(native):
    with pytest.raises(t1.InputError, match="no short-axis heart was found"):
        t1.segments(native.with_changes(hearts=[None]))


def test_two_examinations_get_no_ecv(tmp_path):
    def result(post_contrast, examination):
        series, truth = simulate(1, CASE, post_contrast=post_contrast)
        source = replace(series.source, acquisition=Acquisition(examination))
        return fitted_with_truth((replace(series, source=source), truth), tmp_path / examination)

    native = result(False, "a")
    assert t1.ecv(native, result(True, "a"), haematocrit=0.42).table.rows
    with pytest.raises(t1.InputError, match="different patients"):
        t1.ecv(native, result(True, "b"), haematocrit=0.42)


@pytest.mark.parametrize("worse", ["native", "post"])
def test_ecv_has_the_worse_verdict_and_both_uncertainties(native, post, worse, monkeypatch):
    def judge(quality, maps, index, pixels):
        bad = maps is {"native": native, "post": post}[worse].maps
        t1_ms = np.nanmedian(maps.t1_ms[:, :, index][pixels])
        return SegmentQuality(t1.Verdict.FAIL if bad else t1.Verdict.PASS, 0.01 * t1_ms * bad)

    monkeypatch.setattr(segments, "judge", judge)
    found = t1.ecv(native, post, haematocrit=0.42)
    assert set(column(found.table, "verdict").values()) == {"fail"}
    wall, blood = (
        np.array([row["t1_native_median_ms"], row["t1_post_median_ms"]])
        for row in found.table.rows[-2:]
    )

    def ecv_pct(wall, blood):
        return 58 * np.diff(1 / wall)[0] / np.diff(1 / blood)[0]

    off = 1 + 0.01 * (np.array(["native", "post"]) == worse)
    errors = np.subtract(
        [ecv_pct(wall * off, blood), ecv_pct(wall, blood * off)], ecv_pct(wall, blood)
    )
    assert found.table.rows[-2]["ecv_uncertainty_pct"] == pytest.approx(np.hypot(*errors), abs=0.02)


def test_the_post_contrast_fit_keeps_its_options(native, post):
    scaled = post.with_changes(fit=replace(post.meta.fit, efficiency_factor=1.1))
    plain, found = (ecv.ecv(native, own, None, 0.42) for own in (post, scaled))
    assert np.nanmedian(found.post_t1_ms / plain.post_t1_ms) == pytest.approx(1.1, rel=1e-3)
    assert "efficiency factors differ" in found.table.warnings[0]


def test_tables_obey_a_readers_decisions(tmp_path):
    native, post = (
        fitted_with_truth(simulate(1, CASE, post_contrast=after), tmp_path)
        for after in (False, True)
    )
    whole = column(t1.segments(native), "pixels")
    decisions.decide(native, decisions.ExcludeSegment(11))
    decisions.decide(post, decisions.ExcludeSegment(8))
    table = t1.segments(native)
    assert column(table)["mid inferolateral"] is None
    assert column(table, "pixels")["wall"] == whole["wall"] - whole["mid inferolateral"]
    assert set(t1.ecv(native, post, None, 0.42).table.by_segment("ecv_median_pct")) == {
        7,
        9,
        10,
        12,
    }
    decisions.decide(post, decisions.Reject("blurred"))
    assert not t1.segments(post).rows
    with pytest.raises(t1.InputError, match="rejected"):
        t1.ecv(native, post, None, 0.42)
