"""index.html: a cohort's series, a page of them at a time."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from .templates import render

_SHOWN = (
    *("result", "study", "status", "verdict", "score", "reason", "scheme", "contrast", "slices"),
    *("level", "why_not", "review", "comment", "refusal", "measuring_problem", "measuring_notes"),
    *("notes", "has_report", "overlays", "bullseye"),
)


def write_index(
    path: Path, rows: Iterable[Mapping[str, Any]], n_examinations: int, has_plot: bool
) -> None:
    """`rows` are those of summary.csv, in the order to show them."""
    cells = [_SHOWN, *([row.get(name) for name in _SHOWN] for row in rows)]
    page = render("index.html", cells=cells, n_examinations=n_examinations, has_plot=has_plot)
    path.write_text(page, encoding="utf-8")
