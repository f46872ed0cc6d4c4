"""A small cohort with hearts, and a real server on it."""

import subprocess
import sys
from contextlib import contextmanager

import pytest
from cohorts import FIT_ONLY, examination, run_here, table, with_true_contours

HOSTILE = "=1+1 <img src=x onerror=alert(1)>"


def write_cohort(root):
    """Two examinations and their manifest. The second one's label is a formula and markup."""
    examination(3, long_axis=False).write(root / "Quill Ada")
    examination(4, 1, long_axis=False, post_contrast=False).write(root / "Marsh Ben")
    lines = ["study,path,haematocrit", "P1,Quill Ada,0.42", f"{HOSTILE},Marsh Ben,"]
    (root / "manifest.csv").write_text("\n".join(lines), encoding="utf-8")
    return root / "manifest.csv"


def batch(manifest, out, options=FIT_ONLY, **choices):
    with pytest.MonkeyPatch.context() as patch:
        with_true_contours(patch)
        return run_here(manifest, out, options, **choices)


def patient(out, study="P1"):
    return next(row for row in table(out / "patients.csv") if row["study"] == study)


@contextmanager
def serving(out, *arguments):
    """Yields the process and the address that it printed."""
    command = [sys.executable, "-m", "t1reg_classic", "review", str(out), "--no-browser"]
    with subprocess.Popen([*command, *arguments], stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server, server.stdout.readline().strip()
        finally:
            server.kill()
