"""report.html in headless Chromium."""

import re
import shlex
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import t1reg_classic as t1
from t1reg_classic.cli import main
from t1reg_classic.contours import Heart
from t1reg_classic.pipeline import making
from t1reg_classic.report import page as report_page
from t1reg_classic.series import Source
from t1reg_classic.signal_model import recovery
from t1reg_classic.simulate import simulate

SMALL = {"shape": (96, 60), "spacing_mm": (1.8, 2.4)}
CANVAS = "id => document.getElementById(id).toDataURL()"


@pytest.fixture
def show(browser):
    """Opens a result's report; the test fails on any script error or request for another file."""
    page = browser.new_page(viewport={"width": 1400, "height": 900}, reduced_motion="reduce")
    faults = []
    page.on("pageerror", faults.append)
    page.on("console", faults.append)
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request))

    def open_report(result):
        page.goto((result.folder / "report.html").as_uri())
        page.wait_for_selector("body[data-ready]")
        return page

    yield open_report
    page.close()
    assert faults == []


@pytest.fixture(scope="module")
def series():
    series = simulate(3, snr=80, **SMALL).series
    axial = series.geometry.affine + np.outer([-80, -70, 0, 0], [0, 0, 0, 1])
    return replace(series, geometry=t1.Geometry(series.geometry.shape, axial))


@pytest.fixture(scope="module", autouse=True)
def no_heart():
    """So that a page shows the whole image."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(making, "find_hearts", lambda series, *_, **__: (None,) * series.n_slices)
        yield


@pytest.fixture(scope="module")
def result(series, tmp_path_factory):
    return t1.process(series, tmp_path_factory.mktemp("out")).result


def click(page, across, down, image="#t1-after"):
    """Click at these shares of an image, and return the voxel and the T1 that the page shows."""
    box = page.locator(image).bounding_box()
    page.click(image, position={"x": across * box["width"], "y": down * box["height"]})
    text = page.inner_text("#readout")
    voxel = tuple(map(int, re.search(r"Voxel (\d+),(\d+)", text).groups()))
    return voxel, float(re.search(r"T1 (\d+)", text)[1])


def test_a_click_shows_that_pixels_t1_samples_and_curve(show, result):
    page, maps = show(result), result.maps
    (i, j), t1_ms = click(page, 44.5 / 96, 27.5 / 60)
    assert (i, j) == (95 - 44, 59 - 27)  # the patient's right and front lie at the top left
    assert t1_ms == pytest.approx(maps.t1_ms[i, j, 0], abs=0.6)
    titles = page.locator("#curve circle.after").all_text_contents()
    shown = [float(title.partition(": ")[2]) for title in titles]
    assert shown == pytest.approx(result.corrected.frames[i, j, 0], rel=0.02, abs=2)
    assert page.locator("#curve circle.before").count() == 8
    assert page.locator("#curve polyline").count() == 1
    times = [100, 700, 3000]
    expected = np.abs(recovery(times, maps.a[i, j], maps.b[i, j], maps.t1_star_ms[i, j]))
    assert page.evaluate("t => t.map(modelAtPoint())", times) == pytest.approx(
        expected, abs=0.005 * float(maps.a[i, j, 0])
    )


def test_images_have_true_proportions_and_zoom_keeps_the_point(show, result):
    page = show(result)
    for image in page.locator(".image").all():
        box = image.bounding_box()
        assert box["width"] / box["height"] == pytest.approx(96 * 1.8 / (60 * 2.4), rel=0.01)
    marked = click(page, 44.5 / 96, 27.5 / 60)
    page.fill("#zoom", "3")
    assert click(page, 0.5, 0.5, "#frames-before") == marked


def test_frames_follow_the_slider_and_play(show, result):
    page = show(result)
    first = page.evaluate(CANVAS, "frames-after")
    assert first != page.evaluate(CANVAS, "frames-before")
    page.fill("#frame", "7")
    times = result.corrected.times_ms[0]
    assert page.inner_text("#frame-label") == f"Frame {times.argmax()} · {times.max():.0f} ms"
    assert page.evaluate(CANVAS, "frames-after") != first
    assert page.locator("#motion rect.after").count() == 8
    page.click("#play")
    page.wait_for_function("() => document.getElementById('frame').value != 7")


def test_the_page_is_centred_on_the_heart_and_shows_its_segments(show, tmp_path, monkeypatch):
    series, truth = simulate(3, shape=(128, 100), spacing_mm=2.2, off_centre_mm=(40, -20))
    heart = Heart.from_labels(truth.labels[:, :, 0], truth.insertions)
    monkeypatch.setattr(making, "find_hearts", lambda *_, **__: (heart,))
    result = t1.process(series, tmp_path).result
    page = show(result)
    voxel, t1_ms = click(page, 0.5, 0.5)
    assert voxel == pytest.approx(heart.centre, abs=2.5)
    assert t1_ms == pytest.approx(result.maps.t1_ms[*voxel, 0], abs=0.6)
    for row in t1.segments(result).rows:
        cells = (row["region"], f"{row['t1_median_ms']:.0f}", f"{row['t1_uncertainty_ms']:.0f}")
        assert "\t".join([*cells, row["verdict"]]) in page.inner_text(".segments")
    outlined = page.evaluate(CANVAS, "t1-after")
    page.uncheck("#contours")
    assert page.evaluate(CANVAS, "t1-after") != outlined
    with Image.open(result.folder / "before_after.png") as picture:
        assert (np.asarray(picture.convert("RGB")) == (0, 217, 166)).all(axis=-1).sum() > 300


def test_text_stays_text(show, series, tmp_path):
    text = "<img src=x onerror=console.log(1)><!--$name"
    source = Source(times_from=text, scheme_from="</script>", notes=(text,))
    page = show(t1.process(replace(series, name=text, source=source), tmp_path).result)
    assert page.inner_text("h1") == text
    assert text in page.inner_text("#settings") and text in page.inner_text("#verdicts")
    assert page.locator("img").count() == 0


def test_the_page_opens_on_the_worst_slice_with_a_command_that_works(
    show, series, tmp_path, monkeypatch
):
    frames = np.concatenate([series.frames, series.frames], axis=2)
    frames[:, :, 1, 4] = frames[::-1, ::-1, 1, 4]
    spoilt = t1.Series.from_array(frames, series.times_ms[0], SMALL["spacing_mm"], "molli")
    page = show(t1.process(spoilt, tmp_path).result)
    assert page.input_value("#slice") == "1"
    assert re.search(r"Slice 1: (FAIL|REVIEW)\s+Frame 4", page.inner_text("#verdicts"))
    before = page.evaluate(CANVAS, "t1-after")
    page.select_option("#slice", "0")
    assert page.evaluate(CANVAS, "t1-after") != before

    monkeypatch.chdir(tmp_path)
    assert CliRunner().invoke(main, shlex.split(page.inner_text("code"))[1:]).exit_code == 0
    refit = t1.open_result(tmp_path / "refit")
    assert 4 in refit.record["settings"]["fit"]["exclude"]
    assert show(refit).locator("#curve circle.excluded").count() > 0


@pytest.mark.parametrize(
    ("changes", "method", "images"),
    [
        ({"scheme": "none"}, "momind-opt", 2),
        ({"scheme": "sasha"}, None, 4),
        ({"scheme": "ir", "phase": True}, "momind-opt", 6),
    ],
)
def test_other_kinds_of_series_show_what_they_have(show, tmp_path, changes, method, images):
    series = simulate(3, **SMALL, **changes).series
    page = show(t1.process(series, tmp_path, t1.Options(method)).result)
    assert page.locator(".image:visible").count() == images
    assert page.locator("#curve circle.after").count() == series.n_frames


def test_a_huge_series_is_thinned_and_says_so(show, series, tmp_path, monkeypatch):
    monkeypatch.setattr(report_page, "MOST_SAMPLES", series.frames.size // 3)
    result = t1.process(series, tmp_path).result
    page = show(result)
    voxel, t1_ms = click(page, 0.47, 0.45)
    assert t1_ms == pytest.approx(result.maps.t1_ms[*voxel, 0], abs=0.6)
    assert "one pixel in 2" in page.inner_text("#verdicts")
