"""Making, keeping and applying decisions."""

import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest

import t1reg_classic as t1
from t1reg_classic import decisions as d
from t1reg_classic.contours import Heart
from t1reg_classic.decisions.deciding import Overtaken
from t1reg_classic.errors import InputError
from t1reg_classic.simulate import simulate

FIT_ONLY = t1.Options(method=None, report=False)
SQUARE = ((9.5, 9.5), (9.5, 13.5), (13.5, 13.5), (13.5, 9.5))


@pytest.fixture(scope="module")
def simulated():
    return simulate(3, snr=80, shape=(72, 64), spacing_mm=2.0, breathing_mm=0, contraction=0)


@pytest.fixture(scope="module")
def made(simulated, tmp_path_factory):
    return t1.process(simulated.series, tmp_path_factory.mktemp("made"), FIT_ONLY).result


@pytest.fixture
def result(made, tmp_path):
    return t1.open_result(shutil.copytree(made.folder, tmp_path / "out" / made.name))


@pytest.fixture(scope="module")
def heart(simulated):
    return Heart.from_labels(simulated.truth.labels[:, :, 0], simulated.truth.insertions)


def remade(simulated, result, **fit):
    options = replace(FIT_ONLY, fit=t1.fitting.FitOptions(**fit))
    return t1.process(simulated.series, result.folder.parent, options, overwrite=True).result


def sql(result, statement):
    with closing(sqlite3.connect(result.folder.parent / "cohort.sqlite")) as database, database:
        database.execute(statement)


def test_with_no_decision_a_result_is_itself_and_nothing_is_written(result):
    assert d.reviewed(result).result is result
    assert d.standing(result).state(0) == "open"
    assert d.declare(result, []) == []
    assert not (result.folder.parent / "cohort.sqlite").exists()


def test_a_decision_keeps_its_reader_and_time_and_the_last_on_a_subject_holds(result):
    d.decide(result, d.Accept(), reader="AB")
    d.decide(result.folder, d.Reject("Motion"), d.Comment("Ectopy"), reader="CD")
    now = d.standing(result)
    assert (now.state(0), now.rejected, now.accepted) == ("rejected", {0: "Motion"}, set())
    assert now.comments == {0: "Ectopy"}
    entries = d.history(result.folder.parent)
    assert [entry.reader for entry in entries] == ["AB", "CD", "CD"]
    assert datetime.now(UTC) - datetime.fromisoformat(entries[0].time) < timedelta(minutes=5)


def test_an_excluded_frame_refits_and_leaves_the_automatic_result(result):
    before = {file: file.read_bytes() for file in result.folder.iterdir()}
    d.decide(result, d.ExcludeFrame(np.int64(3)))
    found = d.reviewed(result.folder)
    expected = t1.fit(result.corrected, exclude=[3]).t1_ms
    np.testing.assert_array_equal(found.result.maps.t1_ms, expected)
    assert not np.array_equal(found.automatic.maps.t1_ms, expected, equal_nan=True)
    assert found.result.meta.fit.exclude == (3,)
    assert before == {file: file.read_bytes() for file in result.folder.iterdir()}
    with pytest.raises(InputError, match="another map"):
        d.decide(found.result, d.Accept())


def test_contours_and_a_level_replace_the_networks(result, heart):
    d.decide(result, d.Contours(replace(heart, contour_doubt_mm=5)), d.SetLevel("apical"))
    assert d.reviewed(result).result.hearts == (replace(heart, level="apical"),)
    assert [own.segment for own in d.reviewed(result).result.meta.quality.slices[0].segments] == [
        13,
        14,
        15,
        16,
    ]
    d.decide(result, d.Contours(None))
    assert d.reviewed(result).result.hearts == (None,)
    d.decide(result, d.Withdraw(d.Contours(None)), d.Withdraw(d.SetLevel("apical")))
    assert d.reviewed(result).result is result


def test_an_earlier_answer_is_used_again_only_where_it_still_holds(result, heart):
    d.decide(result, d.ExcludeFrame(3))
    first = d.reviewed(result)
    d.decide(result, d.Contours(heart))
    second = d.reviewed(result, first)
    assert second.result.maps is first.result.maps
    assert second.result.hearts == (heart,)
    assert second.result.meta == d.reviewed(result).result.meta
    d.decide(result, d.ExcludeFrame(4))
    assert d.reviewed(result, second).result.meta.fit.exclude == (3, 4)


def test_a_free_region_gives_the_median_of_its_pixels(result):
    d.decide(result, d.FreeRegion("liver", SQUARE))
    (row,) = d.reviewed(result).free_regions().rows
    assert (row["region"], row["pixels"]) == ("liver", 16)
    expected = np.nanmedian(result.maps.t1_ms[10:14, 10:14])
    assert row["t1_median_ms"] == pytest.approx(expected, abs=0.01)
    d.decide(result, d.Reject("Motion"))
    assert d.reviewed(result).free_regions().rows == []


def test_an_excluded_segment_stays_with_its_wall_when_the_level_changes(result):
    d.decide(result, d.ExcludeSegment(11, "Banding"))
    now = d.standing(result)
    assert now.excluded_segments(0, "mid") == {11: "Banding"}
    assert now.excluded_segments(0, "basal") == {5: "Banding"}
    assert now.excluded_segments(0, "apical") == {16: "Banding"}
    assert now.excluded_segments(1, "mid") == {}


def test_undo_takes_back_the_readers_own_steps_in_turn(result):
    d.decide(result, d.Accept(), reader="AB")
    d.decide(result, d.Reject("Motion"), d.ExcludeFrame(2), reader="AB")
    d.decide(result, d.Comment("Mine"), reader="CD")
    assert len(d.undo(result, reader="AB")) == 2
    now = d.standing(result)
    assert (now.state(0), now.excluded_frames, now.comments) == ("accepted", {}, {0: "Mine"})
    d.undo(result, reader="AB")
    assert d.standing(result).state(0) == "open"
    assert d.undo(result, reader="AB") == []
    assert len(d.history(result.folder.parent)) == 7


def test_decisions_outlive_overwriting_and_moving(simulated, result, tmp_path):
    d.decide(result, d.Reject("Motion"))
    remade(simulated, result)
    moved = result.folder.parent.rename(tmp_path / "elsewhere")
    assert d.standing(moved / result.name).rejected == {0: "Motion"}
    assert d.standing(shutil.copytree(moved / result.name, moved / "copy")).rejected == {}
    assert d.standing((moved / result.name).rename(moved / "renamed")).rejected == {0: "Motion"}


def test_a_decision_on_another_map_is_neither_applied_nor_lost(simulated, result):
    d.decide(result, d.Reject("Motion"), d.ExcludeFrame(2), d.Comment("Ectopy"))
    changed = remade(simulated, result, efficiency_factor=1.035)
    found = d.reviewed(changed)
    assert found.result is changed
    assert (found.standing.state(0), found.standing.rejected) == ("stale", {})
    assert [e.decision for e in found.standing.stale] == [d.Reject("Motion"), d.ExcludeFrame(2)]
    assert found.standing.comments == {0: "Ectopy"}
    assert d.standing(remade(simulated, result)).rejected == {0: "Motion"}


def test_judging_a_changed_map_settles_it(simulated, result):
    d.decide(result, d.Accept(), d.ExcludeFrame(2))
    changed = remade(simulated, result, efficiency_factor=1.035)
    d.decide(changed, d.Accept())
    now = d.standing(changed)
    assert (now.state(0), now.excluded_frames, len(now.stale)) == ("accepted", {}, 1)


def test_a_script_or_a_manifest_may_run_again(result):
    for _ in range(2):
        d.decide(result, d.Comment("Seen"))
        d.declare(result, [d.Reject("Motion"), d.ExcludeFrame(2)])
    assert len(d.history(result.folder.parent)) == 3
    d.decide(result, d.Accept(), reader="AB")
    d.declare(result, [d.Reject("Motion")])
    now = d.standing(result)
    assert (now.state(0), now.excluded_frames) == ("accepted", {})
    d.declare(result, [d.Reject("Noise")])
    assert d.standing(result).rejected == {0: "Noise"}


def test_writers_at_the_same_time_lose_nothing(result):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: d.decide(result, d.FreeRegion(f"vial {n}", SQUARE)), range(24)))
    assert len(d.standing(result).regions) == 24
    assert len({entry.action for entry in d.history(result.folder.parent)}) == 24


def test_a_reader_cannot_overwrite_what_they_have_not_seen(result):
    d.decide(result, d.Comment("First"), reader="AB")
    with pytest.raises(Overtaken, match="AB"):
        d.decide_together([(result, d.Comment("Second"))], seen=0)
    assert d.decide_together([(result, d.Accept())], seen=0)


@pytest.mark.parametrize(
    ("decision", "cause"),
    [
        (d.Accept(1), "no slice 1"),
        (d.Accept(-1), "slice_index"),
        (d.Reject(" "), "reason"),
        (d.ExcludeSegment(17), "segment"),
        (d.ExcludeFrame(8), "8"),
        (d.SetLevel("apex"), "apex"),
        (d.Pair("../other"), "no other result"),
        (d.Comment("x" * 2001), "2000"),
        (d.FreeRegion("liver", SQUARE[:2]), "3 to"),
        (d.FreeRegion("liver", np.add(SQUARE, 100)), "enclose a pixel"),
        (d.FreeRegion("liver", np.add(SQUARE, np.nan)), "contour"),
    ],
)
def test_a_decision_that_cannot_be_obeyed_is_refused_with_its_companions(result, decision, cause):
    with pytest.raises(InputError, match=cause):
        d.decide(result, d.Accept(), decision)
    assert d.history(result.folder.parent) == []


def test_impossible_contours_and_too_few_frames_are_refused(result, heart):
    inside_out = replace(heart, endocardium=heart.epicardium, epicardium=heart.endocardium)
    with pytest.raises(InputError, match="inside the epicardium"):
        d.decide(result, d.Contours(inside_out))
    with pytest.raises(InputError, match="degrees apart"):
        d.decide(result, d.Contours(replace(heart, rv_anterior=heart.rv_inferior)))
    with pytest.raises(InputError, match="frames"):
        for frame in range(8):
            d.decide(result, d.ExcludeFrame(frame))
    assert np.isfinite(d.reviewed(result).result.maps.t1_ms).any()


def test_the_table_only_grows_and_a_later_format_is_refused(result):
    d.decide(result, d.Accept())
    for statement in ("DELETE FROM decisions", "UPDATE decisions SET reader = ''"):
        with pytest.raises(sqlite3.IntegrityError, match="only ever added"):
            sql(result, statement)
    sql(result, f"INSERT INTO decisions VALUES (2, 2, '{result.name}', '', '', '', 2, '')")
    with pytest.raises(InputError, match="upgrade"):
        d.standing(result)


def test_decisions_of_format_1_keep_their_meaning(tmp_path):
    stored = Path(__file__).parents[1] / "stored"
    result = t1.open_result(shutil.copytree(stored / "result-1", tmp_path / "result"))
    with closing(sqlite3.connect(tmp_path / "cohort.sqlite")) as database:
        database.executescript((stored / "decisions-1.sql").read_text(encoding="utf-8"))
    now = d.standing(result)
    assert (now.rejected, now.excluded_frames) == ({0: "Motion"}, {2: "Ectopic beat"})
    assert (now.levels, now.pairs, now.comments) == ({0: "basal"}, {0: None}, {0: "Seen"})
    assert now.excluded_segments(0, "basal") == {5: ""}
    assert now.regions == [d.FreeRegion("liver", SQUARE)]
    assert now.hearts[0].rv_anterior == (12, 6)
