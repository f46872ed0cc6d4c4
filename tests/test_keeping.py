"""Nothing lost or leaked: what a rerun, an upgrade or a move does to a finished result."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scanner_files import dicom_series, save

import t1reg_classic as t1
from t1reg_classic import io, pipeline
from t1reg_classic.contours import Heart, as_points
from t1reg_classic.failures import without_paths
from t1reg_classic.fitting import FitOptions
from t1reg_classic.io.formats import nifti
from t1reg_classic.io.formats.tables import read_table
from t1reg_classic.io.sources import read_sources
from t1reg_classic.pipeline import making
from t1reg_classic.pipeline.scanner import aligned
from t1reg_classic.simulate import simulate

COHORT_1 = Path(__file__).with_name("stored") / "cohort-1"
QUICK = t1.Options(method=None, report=False)


@pytest.fixture(scope="module")
def simulation():
    return simulate(3, shape=(72, 60), spacing_mm=2.4)


@pytest.fixture
def series(simulation, monkeypatch):
    """With its true contours in place of the network's."""
    truth = simulation.truth
    heart = Heart.from_labels(truth.labels[:, :, 0], truth.insertions)
    monkeypatch.setattr(making, "find_hearts", lambda *_, **__: (heart,))
    return simulation.series


def contents(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*.*")}


def edit(file):
    """Changes one byte, and not the size."""
    content = bytearray(file.read_bytes())
    content[content.index(b"0")] += 1
    file.write_bytes(content)
    return bytes(content)


def test_a_result_has_its_contours_and_segments(series, simulation, tmp_path):
    result = t1.process(series, tmp_path, QUICK).result
    labels = nifti.read(result.folder / "labels.nii.gz")[0]
    wall, true = labels == 2, simulation.truth.labels == 2
    assert 2 * (wall & true).sum() / (wall.sum() + true.sum()) > 0.9
    (heart,) = result.record["heart"]
    assert heart["rv_anterior"] == pytest.approx(simulation.truth.insertions[0], abs=0.01)
    written = read_table(result.folder / "segments.csv", ["region"])
    measured = {row["region"]: row["t1_median_ms"] for row in t1.segments(result).rows}
    assert {row["region"]: row.number("t1_median_ms") for row in written} == measured


def test_no_heart_gives_empty_labels_and_no_table(series, tmp_path, monkeypatch):
    monkeypatch.setattr(making, "find_hearts", lambda *_, **__: (None,))
    result = t1.process(series, tmp_path, QUICK).result
    assert result.record["heart"] == [None]
    assert not nifti.read(result.folder / "labels.nii.gz")[0].any()
    assert not (result.folder / "segments.csv").exists()


def test_contour_weights_count_by_content(series, tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline.job, "open_network", lambda weights: None)
    for name, content in {"a": "one", "b": "one", "c": "two"}.items():
        (tmp_path / name).write_text(content)
    a, b, c = (replace(QUICK, contour_weights=tmp_path / name) for name in "abc")
    t1.process(series, tmp_path, a)
    assert t1.process(series, tmp_path, b).reused
    with pytest.raises(t1.InputError, match="contour_weights="):
        t1.process(series, tmp_path, c)
    first = t1.open_result(tmp_path)
    monkeypatch.setattr(making, "find_hearts", None)
    refit = t1.process(first.corrected, tmp_path / "refit", QUICK).result
    assert (refit.hearts, refit.meta.settings) == (first.hearts, first.meta.settings)


@pytest.mark.parametrize("name", ["segments.csv", "t1.nii.gz", "result.json"])
def test_overwrite_keeps_what_the_user_added_or_edited(series, tmp_path, name):
    folder = t1.process(series, tmp_path, QUICK).result.folder
    ours = set(contents(folder))
    edited = edit(folder / name)
    (folder / "drawn").mkdir()
    (folder / "drawn" / "mask.txt").write_text("mine")
    assert t1.process(series, tmp_path, QUICK, overwrite=True).result.is_unchanged()
    added = {str(key): value for key, value in contents(folder).items() if key not in ours}
    assert added == {name.replace(".", ".kept-1.", 1): edited, str(Path("drawn/mask.txt")): b"mine"}


def test_an_edited_map_is_not_reused_but_an_edited_table_stays(series, tmp_path):
    folder = t1.process(series, tmp_path, QUICK).result.folder
    edited = edit(folder / "segments.csv")
    assert t1.process(series, tmp_path, replace(QUICK, report=True)).reused
    assert (folder / "segments.csv").read_bytes() == edited
    edit(folder / "t1.nii.gz")
    with pytest.raises(t1.InputError, match="missing or changed"):
        t1.process(series, tmp_path, QUICK)


def test_another_version_or_output_option_adds_what_is_missing(series, tmp_path, monkeypatch):
    first = t1.process(series, tmp_path, t1.Options(report=False)).result
    before = contents(first.folder)
    (first.folder / "labels.nii.gz").unlink()
    monkeypatch.setattr(making, "__version__", "9.9")
    monkeypatch.setattr(making.registration, "register", None)
    outcome = t1.process(series, tmp_path)
    after = contents(first.folder)
    assert outcome.reused and outcome.result.meta.map_digest == first.meta.map_digest
    assert {str(name) for name in after if after[name] != before.get(name)} == {
        "report.html",
        "result.json",
    }
    assert all(outcome.result.wrote(first.folder / name) for name in after)
    assert t1.process(series, tmp_path, t1.Options(report=False)).reused


@pytest.mark.parametrize("frame", [0, 5])
def test_the_scanners_map_is_moved_to_ours_from_whichever_frame(series, tmp_path, frame):
    result = t1.process(series, tmp_path, t1.Options(report=False)).result
    ours, heart = result.maps.t1_ms, result.labels() > 0
    back = result.motion.of_frame(frame).inverse()
    theirs = 1.035 * back.warp(ours[..., None], cubic=False)[..., 0]
    expected = result.motion.of_frame(frame).warp(theirs[..., None], cubic=False)[..., 0]
    np.testing.assert_array_equal(aligned(theirs, result)[heart], expected[heart])
    np.testing.assert_array_equal(aligned(ours, result), ours)


def test_the_scanners_map_is_kept_tabulated_and_passed_to_a_refit(series, simulation, tmp_path):
    theirs = np.rint(simulation.truth.t1_ms)
    files = dicom_series(series.frames, series.times_ms)
    files += dicom_series(theirs[..., None], [0], 9, ImageType=["DERIVED", "PRIMARY", "T1 MAP"])
    save(tmp_path / "in", files)
    result = t1.process(io.scan(tmp_path / "in").found[0], tmp_path / "out", QUICK).result
    refit = t1.process(result.corrected, tmp_path / "refit", QUICK).result
    wall = result.labels() == 2
    np.testing.assert_allclose(refit.scanner_t1_ms[wall], theirs[wall], atol=1)
    rows = read_table(result.folder / "segments.csv", ["scanner_t1_median_ms"])
    assert rows[0].number("scanner_t1_median_ms") == pytest.approx(
        np.median(theirs[wall]), rel=0.05
    )


def test_the_refusal_names_the_setting(series, tmp_path):
    t1.process(series, tmp_path, QUICK)
    with pytest.raises(t1.InputError, match=r"`efficiency_factor=` 1.0, not 1.035"):
        t1.process(series, tmp_path, replace(QUICK, fit=FitOptions(efficiency_factor=1.035)))


def test_a_refit_keeps_the_options_that_it_does_not_name(series, tmp_path):
    fit = FitOptions(exclude=(3,), efficiency_factor=1.035)
    first = t1.process(series, tmp_path, replace(QUICK, fit=fit)).result
    for number, (given, expected) in enumerate(
        [
            (FitOptions(), fit),
            (FitOptions(exclude=()), FitOptions(efficiency_factor=1.035)),
            (FitOptions(efficiency_factor=1), FitOptions(exclude=(3,))),
        ]
    ):
        refit = t1.process(first.corrected, tmp_path / str(number), replace(QUICK, fit=given))
        assert refit.result.meta.fit == expected


def test_a_result_with_a_blank_frame_opens_and_refits(series, tmp_path):
    frames = series.frames.copy()
    frames[..., 4] = 0
    options = replace(QUICK, fit=FitOptions(exclude=(4,)))
    folder = t1.process(replace(series, frames=frames), tmp_path / "first", options).result.folder
    assert not t1.open_result(folder).corrected.frames[..., 4].any()
    ((_, outcome),) = pipeline.process_all(folder, tmp_path / "again", QUICK)
    assert outcome.result.meta.fit.exclude == (4,)


def test_a_moved_project_of_the_last_release_is_reused_and_completed(tmp_path):
    shutil.copytree(COHORT_1, tmp_path / "moved")
    out = tmp_path / "moved" / "cohort"
    maps = {file: file.read_bytes() for file in out.glob("*/t1.nii.gz")}
    done = list(pipeline.process_all(tmp_path / "moved" / "scans", out))
    assert [outcome.reused for _, outcome in done] == [True, True]
    assert {file: file.read_bytes() for file in out.glob("*/t1.nii.gz")} == maps
    for found, outcome in done:
        assert outcome.result.meta.heart is not None
        assert {"labels.nii.gz", "report.html"} < set(outcome.result.meta.files)
        assert read_sources(out)[outcome.result.name] == found.source.files[0]
        assert not pipeline.made_from(outcome.result, simulate(1, shape=(24, 24)).series)


def test_the_last_releases_result_is_known_though_samples_are_now_left_out():
    results = [t1.open_result(file.parent) for file in COHORT_1.glob("cohort/*/result.json")]
    series = t1.read(COHORT_1 / "scans")[0]
    series.frames[5, 5, 0, 2] = np.nan
    assert sorted(pipeline.made_from(result, series) for result in results) == [False, True]
    for other in ({"frames": series.frames * 1.01}, {"times_ms": series.times_ms + 5}):
        assert not any(pipeline.made_from(result, replace(series, **other)) for result in results)


def test_completing_a_result_of_the_last_release_loses_nothing(tmp_path, monkeypatch):
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    inner, outer = (
        tuple(zip(12 + r * np.cos(angles), 10 + r * np.sin(angles), strict=True)) for r in (3, 6)
    )
    heart = Heart(as_points(inner), as_points(outer), (8.0, 5.5), (8.0, 14.5))
    monkeypatch.setattr(making, "find_hearts", lambda *_, **__: (heart,))
    folder = shutil.copytree(COHORT_1.with_name("result-1"), tmp_path / "old")
    old, before = t1.open_result(folder), contents(folder)
    assert old.hearts == (None,) and pipeline.complete(old, store=False).hearts == (heart,)
    assert contents(folder) == before

    pipeline.complete(old)
    new, after = t1.open_result(folder), contents(folder)
    assert (new.hearts, new.meta.map_digest) == ((heart,), old.meta.map_digest)
    assert set(before.values()) < set(after.values()) and new.is_unchanged()
    assert len(read_table(folder / "segments.csv", ["region"])) > 6


@pytest.mark.parametrize(
    "damage",
    [
        lambda record: record["series"].pop("scheme"),
        lambda record: record["quality"]["slices"][0].update(score="high"),
        lambda record: record["quality"].update(slices=[]),
        lambda record: record["files"].update({"../other": 1}),
    ],
)
def test_a_record_is_checked_when_it_is_read(tmp_path, damage):
    record = json.loads((COHORT_1.with_name("result-1") / "result.json").read_bytes())
    damage(record)
    (tmp_path / "result.json").write_text(json.dumps(record))
    with pytest.raises(t1.InputError, match="damaged"):
        t1.open_result(tmp_path)


def test_a_failed_series_leaves_no_row_and_changes_none(series, tmp_path):
    (tmp_path / "in").mkdir()
    for name in ("good", "bad"):
        io.write_series(series, tmp_path / "in" / f"{name}.nii.gz")
    bad = tmp_path / "in" / "bad.nii.gz"
    bad.write_bytes(bad.read_bytes()[:20_000])
    list(pipeline.process_all(tmp_path / "in", tmp_path / "out", QUICK))
    assert list(read_sources(tmp_path / "out").values()) == [tmp_path / "in" / "good.nii.gz"]


def test_no_path_is_shared_even_from_within_the_output(series, tmp_path):
    folder = t1.process(series, tmp_path, QUICK).result.folder
    (secret := tmp_path / "Doe, Jane").mkdir()
    message = f"{secret / 'IM1'}: cut short. {folder} holds another"
    assert without_paths(message, tmp_path) == f"<file>: cut short. {folder.name} holds another"
