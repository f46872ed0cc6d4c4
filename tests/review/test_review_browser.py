"""Whole reviews in headless Chromium, against a real server."""

import time
from dataclasses import replace

import numpy as np
import pytest
from cohorts import FIT_ONLY, table
from playwright.sync_api import expect
from reviews import HOSTILE, batch, patient, serving

import t1reg_classic as t1
from t1reg_classic import decisions

# Where a share of the way round a contour of the large map lies on the screen.
ON_CONTOUR = """([name, share]) => {
  const line = document.querySelector(`#map .line.${name}`);
  const point = line.getPointAtLength(share * line.getTotalLength());
  const { x, y } = point.matrixTransform(line.getScreenCTM());
  return [x, y];
}"""


class Reader:
    """A person at the page. Each step waits for the server's answer."""

    def __init__(self, page):
        self.page = page

    def settle(self):
        self.page.wait_for_selector("body:not([data-busy])")

    def open(self, address, study="P1"):
        self.page.goto(address)
        self.page.get_by_role("link", name=study, exact=True).click()
        self.settle()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.settle()

    def look_at(self, quantity, row):
        self.page.locator(f".tile[data-quantity={quantity}]").nth(row).click()

    def contour(self, name, count=12):
        return np.array([self.page.evaluate(ON_CONTOUR, [name, k / count]) for k in range(count)])

    def point(self, name):
        box = self.page.locator(f"#map .{name} circle").bounding_box()
        return np.array([box["x"], box["y"]]) + box["width"] / 2

    def drag(self, first, *others):
        self.page.mouse.move(*first)
        self.page.mouse.down()
        for point in others:
            self.page.mouse.move(*point, steps=2)
        self.page.mouse.up()
        self.settle()

    def click(self, *points):
        for point in points:
            self.page.mouse.click(*point)
        self.settle()

    def segment(self, number):
        return self.page.locator(f"#bullseye [data-segment='{number}'] text").text_content()


@pytest.fixture
def reader(browser):
    """The test fails on any script error, breach of the page's policy or request to elsewhere."""
    page = browser.new_page(viewport={"width": 1440, "height": 900}, reduced_motion="reduce")
    faults = []
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("console", lambda note: "Failed to load" in note.text or faults.append(note))
    page.on("request", lambda own: own.url.startswith("http://127.0.0.1:") or faults.append(own))
    yield Reader(page)
    page.close()
    assert faults == []


def segments(row, quantity, numbers):
    return [row[f"{quantity}_t1_{number:02}_ms"] for number in numbers]


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def test_a_whole_review_outlives_a_kill_and_reaches_patients_csv(reader, out, manifest):
    before = patient(out)
    with serving(out, "--reader", "AB") as (server, address):
        reader.open(address)
        reader.look_at("native", 0)
        reader.press("r", "1", "ArrowDown")
        inner = reader.contour("endocardium")
        reader.drag(inner[1], inner[1] + 0.6 * (inner.mean(axis=0) - inner[1]))
        shown = {"native": [reader.segment(number) for number in range(7, 13)]}
        reader.press("ArrowRight", ",", ",", "x", "2")
        shown["post"] = [reader.segment(number) for number in range(7, 13)]
        frame = int(reader.page.locator(".frame.excluded").get_attribute("data-frame"))
        while "Quill" in reader.page.inner_text("body"):
            reader.press("Enter")
        server.kill()
    batch(manifest, out, overwrite=True)

    after = patient(out)
    assert all(segments(before, "native", range(1, 7)))
    assert not any(segments(after, "native", range(1, 7)))
    for quantity, values in shown.items():
        assert segments(after, quantity, range(7, 13)) != segments(before, quantity, range(7, 13))
        written = np.array(segments(after, quantity, range(7, 13)), float)
        assert written == pytest.approx(np.array(values, float), abs=0.51)
    assert (after["ecv_segments"], before["ecv_segments"]) == ("10", "16")
    assert after["review"] == "accepted"
    assert "Residual motion" in {row["reason"] for row in table(out / "exclusions.csv")}
    assert decisions.standing(out / after["post_results"].split()[1]).excluded_frames == {
        frame: "Mistriggering"
    }
    assert {entry.reader for entry in decisions.history(out)} == {"AB"}


def test_every_edit_has_its_key_and_can_be_undone(reader, out):
    page = reader.page
    with serving(out) as (_, address):
        reader.open(address)
        reader.look_at("native", 1)
        folder = out / page.locator(".tile[aria-current=true]").get_attribute("data-slice")[:-2]
        found, numbers = t1.open_result(folder).hearts[0], page.inner_text("#segments")
        inner, outer = reader.contour("endocardium"), reader.contour("epicardium", 24)
        points = [reader.point("rv_anterior"), reader.point("rv_inferior")]

        def heart():
            return decisions.standing(folder).hearts[0]

        reader.press("2", "1")
        assert reader.segment(8) == "✕"
        reader.press("p")
        expect(page.locator("[data-quantity=ecv]")).to_have_count(2)
        reader.press("l")
        assert decisions.standing(folder).levels == {0: "apical"}
        reader.press("s")
        assert heart().rv_anterior == pytest.approx(found.rv_inferior)
        reader.drag(points[0], points[0] + (12, 0))
        assert reader.point("rv_inferior") == pytest.approx(points[0] + (12, 0), abs=1)
        assert heart().rv_inferior != found.rv_anterior
        reader.press("Shift+ArrowDown")
        assert np.linalg.norm(heart().centre - found.centre) == pytest.approx(0.5, abs=0.02)
        assert (reader.contour("endocardium") - inner)[:, 1].min() > 1

        reader.press("d")
        reader.click(*inner)
        reader.press("Enter")
        reader.drag(*outer)
        reader.click(*points)
        same = heart().labels((56, 48)) == 2, found.labels((56, 48)) == 2
        assert (same[0] & same[1]).sum() > 0.85 * (same[0] | same[1]).sum()
        assert heart().rv_anterior == pytest.approx(found.rv_anterior, abs=0.3)

        reader.press("f")
        reader.drag(*(inner + inner.mean(axis=0)) / 2)
        page.keyboard.type("pool")
        reader.press("Enter")
        pool, blood = (page.inner_text(f"[data-region={name}] .t1") for name in ("pool", "blood"))
        assert float(pool) == pytest.approx(float(blood), rel=0.03)

        reader.press("Delete")
        assert heart() is None
        reader.press("r")
        reader.press("Escape", *"u" * 9)
        assert decisions.standing(folder).entries == ()
        assert page.inner_text("#segments") == numbers


def test_decisions_on_a_changed_map_come_back_to_be_applied_or_discarded(reader, out, manifest):
    page = reader.page
    names = patient(out)["native_results"].split()[:2]
    for name in names:
        decisions.decide(out / name, decisions.ExcludeFrame(2), decisions.Accept())
    options = replace(FIT_ONLY, fit=t1.fitting.FitOptions(efficiency_factor=1.035))
    batch(manifest, out, options, overwrite=True)
    with serving(out) as (_, address):
        page.goto(address)
        expect(page.locator("#queue-rows tr").first).to_contain_text("Map changed")
        reader.press("Enter")
        for row, choice in enumerate(("Apply them", "Discard them")):
            reader.look_at("native", row)
            expect(page.locator("#stale")).to_contain_text("Frame 2 excluded")
            page.get_by_role("button", name=choice).click()
            reader.settle()
            expect(page.locator("#stale")).to_have_count(0)
    now = [decisions.standing(out / name) for name in names]
    assert [(own.state(0), [*own.excluded_frames]) for own in now] == [
        ("accepted", [2]),
        ("open", []),
    ]


def test_text_stays_text_and_the_tables_follow_without_a_batch(reader, out):
    page = reader.page
    with serving(out) as (server, address):
        reader.open(address, HOSTILE)
        assert page.text_content("#study") == HOSTILE
        for key in "cr":
            reader.press(key)
            page.keyboard.insert_text(HOSTILE)
            reader.press("Enter")
        page.reload()
        expect(page.locator("#comment")).to_have_value(HOSTILE)
        expect(page.locator("#decisions")).to_contain_text(HOSTILE)
        assert page.locator("img[src=x]").count() == 0
        eventually(lambda: patient(out, f"'{HOSTILE}")["review"] == "rejected")
        assert f"'{HOSTILE}" in {row["comment"] for row in table(out / "summary.csv")}

        reader.press("q")
        expect(page.locator("#progress")).to_contain_text("1 of 2")
        expect(page.locator("#queue-rows a")).to_have_text(["P1"])
        page.get_by_role("button", name="With rejections").click()
        expect(page.locator("#queue-rows a")).to_have_text([HOSTILE])
        reader.press("Enter")
        server.kill()
        server.wait()
        reader.press("a")
        expect(page.locator("#toast")).to_contain_text("The server has stopped")
