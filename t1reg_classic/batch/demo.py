"""A cohort of one simulated patient."""

from pathlib import Path

from ..errors import T1MocoError
from ..io.formats.tables import write_csv
from ..io.results.staging import output
from ..simulate.examination import simulate_examination
from .rows import Cells
from .run import run_batch
from .tables import queue

_SEED = 0


def run_demo(out: Path | str, *, overwrite: bool = False) -> tuple[Cells, Path]:
    """Write an examination and its manifest into `out/input`, and run `batch` on them.

    Returns the patient's row, and the folder of the native mid slice's result.
    """
    folder = Path(out) / "input"
    if overwrite or not (folder / "manifest.csv").is_file():
        examination = simulate_examination(
            _SEED, long_axis=False, shape=(128, 112), spacing_mm=1.8, breathing_mm=8, snr=50
        )
        row = {"study": "demo", "path": "scans", "haematocrit": round(examination.haematocrit, 3)}
        with output(folder, overwrite) as work:
            examination.write(work / "scans")
            write_csv(work / "manifest.csv", list(row), [row])
    cohort = run_batch(folder / "manifest.csv", out, overwrite=overwrite, workers=1)
    if cohort.failed:
        raise T1MocoError(f"the demo failed; {cohort.out / 'summary.csv'} says why")
    row = next(row for row in cohort.patients if row["study"] == "demo")
    done = [series for series in queue(out) if series.study == "demo"]
    first = min(done, key=lambda series: (series.contrast != "native", series.level != "mid"))
    return row, Path(out) / first.result
