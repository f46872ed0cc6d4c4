"""Writing tables of segments and ECV, with the pictures to check them by."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from .. import __version__
from ..analysis.ecv import Ecv
from ..analysis.segments import Table
from ..errors import InputError
from ..io.formats import nifti
from ..io.formats.tables import write_csv
from ..io.results.staging import staged_files
from ..pictures.colours import Scale
from ..report.regions import save_overlay


def save_segments(
    table: Table,
    path: Path | str,
    *,
    overwrite: bool = False,
    inputs: Sequence[Path] = (),
    bullseye: bool = True,
) -> list[Path]:
    """Write the CSV file `path`, and beside it an overlay and a bull's-eye. Returns the files."""
    path = Path(path)
    if not table.rows:
        raise InputError(f"there is nothing to write to {path}: {'; '.join(table.warnings)}")
    names = [path.name, f"{path.stem}_overlay.png", f"{path.stem}_bullseye.png"]
    values = [part.image[region.pixels] for part in table.slices for region in part.regions]
    with staged_files(path.parent, names, overwrite, inputs) as work:
        _write_rows(work / names[0], table)
        save_overlay(work / names[1], table, Scale.for_t1(np.concatenate(values)), "T1")
        if bullseye:
            _write_bullseye(work / names[2], table, "t1_median_ms", "T1, ms")
    return [file for name in names if (file := path.parent / name).exists()]


def save_ecv(
    ecv: Ecv,
    out: Path | str,
    *,
    overwrite: bool = False,
    inputs: Sequence[Path] = (),
    bullseye: bool = True,
) -> list[Path]:
    """Write the maps, the table, its pictures and ecv.json into `out`. Returns the files."""
    out = Path(out)
    maps = {"ecv.nii.gz": ecv.ecv_pct, "ecv_sd.nii.gz": ecv.ecv_sd_pct}
    maps["post_t1.nii.gz"] = ecv.post_t1_ms
    pictures = ["ecv_overlay.png", "post_t1_overlay.png", "ecv_bullseye.png"]
    names = [*maps, "ecv.csv", *pictures, "ecv.json"]
    post = [replace(p, image=ecv.post_t1_ms[:, :, p.placed.slice_index]) for p in ecv.table.slices]
    with staged_files(out, names, overwrite, inputs) as work:
        for name, image in maps.items():
            nifti.write(work / name, image, ecv.geometry)
        _write_rows(work / "ecv.csv", ecv.table)
        save_overlay(work / pictures[0], ecv.table, Scale.for_ecv(), ecv.title)
        save_overlay(work / pictures[1], Table(tuple(post)), Scale.for_t1([0]), "Post-contrast T1")
        if bullseye:
            _write_bullseye(work / pictures[2], ecv.table, "ecv_median_pct", f"{ecv.title}, %")
        record = {"format_version": 1, "tool_version": __version__, **ecv.record}
        (work / "ecv.json").write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
    return [out / name for name in names if (out / name).exists()]


def _write_rows(file: Path, table: Table) -> None:
    write_csv(file, list(dict.fromkeys(key for row in table.rows for key in row)), table.rows)


def _write_bullseye(file: Path, table: Table, column: str, title: str) -> None:
    if values := table.by_segment(column):
        from .bullseye import save_bullseye

        save_bullseye(file, {title: values}, {title: table.flagged()})
