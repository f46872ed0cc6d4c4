"""Time `t1moco review` in headless Chromium: opening the queue, and the answer to an edit.

One simulated examination of six 256 x 256 series is processed. The cohort's other examinations are
copies of its rows, and half of them have been accepted. Times are taken in the page, from the
request or the input event until the new rows or numbers are drawn, while the tables are kept up.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
from playwright.sync_api import sync_playwright

import t1reg_classic as t1
from t1reg_classic import batch, decisions
from t1reg_classic.batch.rows import EXAMINATIONS, FINDINGS, SEGMENT_ROWS, SERIES
from t1reg_classic.decisions import journal
from t1reg_classic.io.sources import record_rows
from t1reg_classic.simulate.examination import simulate_examination

STOPWATCH = """
for (const type of ["keydown", "pointerup"]) addEventListener(type, (e) => (window.began = e.timeStamp), true);
window.times = [];
new MutationObserver(() => {
  if (!("busy" in document.body.dataset)) requestAnimationFrame(() => times.push(performance.now() - (window.began ?? 0)));
}).observe(document, { subtree: true, attributeFilter: ["data-busy"] });
"""  # noqa: E501
ON_CONTOUR = """() => {
  const line = document.querySelector("#map .line.endocardium");
  const { x, y } = line.getPointAtLength(0).matrixTransform(line.getScreenCTM());
  return [x, y];
}"""


def make_cohort(folder, n_series):
    simulate_examination(1, long_axis=False, shape=(256, 256), spacing_mm=1.4).write(folder / "in")
    (folder / "manifest.csv").write_text("study,path,hct\nreal,in,0.42\n", encoding="utf-8")
    out = folder / "cohort"
    t1.run_batch(folder / "manifest.csv", out, t1.Options(report=False))
    ((key, real),) = EXAMINATIONS.read(out).items()
    rows, findings = SERIES.read(out), FINDINGS.read(out)[key]
    series, examinations, accepted = {}, {}, []
    for n in range(1, n_series // len(rows)):
        names = {f"{name}-{n}": name for name in rows}
        examinations[f"copy{n}"] = replace(real, key=f"copy{n}", label=f"P{n}", results=(*names,))
        for name, original in names.items():
            # Real results share no map, and so no decisions.
            series[name] = replace(rows[original], result=name, digest=name)
            (out / name).mkdir()
            for file in ("result.json", "thumbnail.jpg"):
                os.link(out / original / file, out / name / file)
            accepted += [(name, name, decisions.Accept())] * (n % 2)
    SERIES.write(out, series)
    EXAMINATIONS.write(out, examinations)
    record_rows(out, {name: (folder / name[-4:] / name / "1.dcm", 8) for name in series})
    with journal.writing(out) as connection:
        journal.append(connection, accepted, "benchmark")
    segments = SEGMENT_ROWS.read(out)[key]

    def copied(out, examination):
        own = dict(zip(examination.results, findings.series.values(), strict=True))
        return replace(findings, series=own), segments

    with mock.patch("t1reg_classic.batch.refreshing.examine", copied):
        batch.refresh(out)
    return out, key


def measure(page, address, key, repeats):
    def timed(action):
        count = page.evaluate("times.length")
        action()
        return page.wait_for_function(f"() => times[{count}]", polling=100).json_value()

    def open_queue():
        page.goto(address)
        return page.wait_for_function("() => times[0]", polling=100).json_value()

    def drag():
        x, y = page.evaluate(ON_CONTOUR)
        page.mouse.move(x, y)
        page.mouse.down()
        page.mouse.move(x + 5, y + 5, steps=3)
        page.mouse.up()

    def press(*names):
        return lambda: [page.keyboard.press(name) for name in names]

    yield "Open the queue", [open_queue() for _ in range(repeats)]
    timed(lambda: page.goto(f"{address}#{key}"))
    for title, quantity, action in (
        ("Exclude a segment", "native", press("1", "1")),
        ("Drag a contour", "native", drag),
        ("Exclude a native frame", "native", press("x", "1")),
        ("Exclude a post-contrast frame", "post", press("x", "1")),
    ):
        page.locator(f".tile[data-quantity={quantity}]").nth(1).click()
        times = []
        for _ in range(repeats):
            times.append(timed(action))
            assert not page.is_visible("#toast.fail"), page.text_content("#toast")
            timed(press("u"))
        yield title, times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=12_000)
    parser.add_argument("--repeats", type=int, default=9)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        out, key = make_cohort(Path(folder), arguments.series)
        command = [sys.executable, "-m", "t1reg_classic", "review", str(out), "--no-browser"]
        server = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        try:
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                size = {"width": 1440, "height": 900}
                page = browser.new_page(viewport=size, reduced_motion="reduce")
                page.add_init_script(STOPWATCH)
                address = server.stdout.readline().strip()
                print(
                    f"| On {arguments.series:,} series | Median, ms | Slowest, ms |\n|---|---|---|"
                )
                for title, times in measure(page, address, key, arguments.repeats):
                    print(f"| {title} | {np.median(times):.0f} | {max(times):.0f} |")
        finally:
            server.kill()


if __name__ == "__main__":
    main()
