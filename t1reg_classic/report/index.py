"""index.html: a cohort's series, a page of them at a time."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from string import Template
from typing import Any

from .colours import asset

_SHOWN = (
    *("result", "study", "status", "verdict", "score", "reason", "scheme", "contrast", "slices"),
    *("measuring_problem", "measuring_notes", "notes", "_report", "_overlays"),
)


def write_index(path: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    """`rows` are those of summary.csv, in the order to show them."""
    page = Template(asset("index.html")).substitute(
        css=asset("page.css"), script=asset("index.js"), rows="\0"
    )
    start, end = page.split("\0")
    with path.open("w", encoding="utf-8") as file:
        file.write(start + json.dumps(_SHOWN))
        for row in rows:
            file.write(",\n" + json.dumps([row.get(key) for key in _SHOWN]).replace("<", "\\u003c"))
        file.write(end)
