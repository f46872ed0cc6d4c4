"""Figures for a paper, and the page of results."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from ..analysis.segments import Table
from ..errors import InputError
from ..io.results.staging import output
from ..maps import Maps
from .bullseye import bullseye, draw_bullseye
from .panels import Panel, draw_row
from .style import Style, canvas, pixels
from .subject import Subject

FORMATS = (".svg", ".pdf", ".png")
MAX_PANELS, MAX_DPI = 48, 1200
_PANEL_IN, _COLUMNS = 2.3, 4


def maps_figure(subjects: Sequence[Subject], style: Style) -> Figure:
    """Each slice's T1 map. Native and post-contrast ones have a colour bar each."""
    return _sheet([panel for subject in subjects for panel in _t1_panels(subject)], style)


def ecv_figure(subjects: Sequence[Subject], style: Style) -> Figure:
    if not (panels := [panel for subject in subjects for panel in _ecv_panels(subject)]):
        raise InputError("there is no ECV to draw; give `post=` and `haematocrit=`")
    return _sheet(panels, style)


def before_after_figure(
    subjects: Sequence[Subject], before: Sequence[Maps], style: Style
) -> Figure:
    """Each slice's map without and with motion correction."""
    panels = []
    for subject, uncorrected in zip(subjects, before, strict=True):
        for index, after in zip(subject.slices, _t1_panels(subject), strict=True):
            images = {"uncorrected": uncorrected.t1_ms[:, :, index], "corrected": after.image}
            panels += [
                replace(after, title=f"{after.title}, {name}".strip(", "), image=image)
                for name, image in images.items()
            ]
    return _sheet(panels, style, columns=2)


def bullseye_figure(subjects: Sequence[Subject], style: Style) -> Figure:
    """The slices' segments together, in a bull's-eye for each quantity."""
    tables = _tables(subjects)
    if not tables:
        raise InputError("no short-axis heart was found, so there are no segments to draw")
    if style.limits:  # a range suits only the quantities that it overlaps
        low, high = style.limits
        within = {
            title: (table, column)
            for title, (table, column) in tables.items()
            if any(low <= value <= high for value in table.by_segment(column).values())
        }
        tables = within or tables
    values = {title: table.by_segment(column) for title, (table, column) in tables.items()}
    return bullseye(values, {title: table.flagged() for title, (table, _) in tables.items()}, style)


def save_figure(
    figure: Figure, path: Path | str, *, dpi: int = 600, overwrite: bool = False
) -> Path:
    """Write SVG, PDF or PNG, by the name's ending. Text stays editable in the first two."""
    path = Path(path)
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"{path}: name a figure with one of the endings {', '.join(FORMATS)}")
    if not 30 <= dpi <= MAX_DPI:
        raise InputError(f"`dpi=` must be from 30 to {MAX_DPI}, not {dpi}")
    with (
        output(path, overwrite, ()) as file,
        mpl.rc_context({"svg.fonttype": "none", "pdf.fonttype": 42}),
    ):
        figure.savefig(file, dpi=dpi, facecolor="white")
    return path


def results_page(subject: Subject, title: str) -> NDArray[np.uint8]:
    """A colour picture, (rows, columns, 3), of the maps, bull's-eyes and regions' values."""
    tables, style = _tables([subject]), Style()
    rows = [list(panels(subject))[:_COLUMNS] for panels in (_t1_panels, _ecv_panels)]
    rows = [row for row in rows if row]
    lines = [line for name, table in tables.items() for line in _summary(name, *table)]
    lines += [
        reason for k in subject.slices for reason in subject.result.meta.quality.slices[k].reasons
    ]
    heights = [3.6] * len(rows) + [0.3 + 0.2 * len(lines[:24])]
    figure = canvas(11, sum(heights) + 0.4)
    figure.suptitle(title, size=13, weight="bold", parse_math=False)
    *places, foot = figure.subfigures(len(heights), 1, height_ratios=heights, squeeze=False)[:, 0]
    for place, row in zip(places, rows, strict=True):
        left, right = place.subfigures(1, 2, width_ratios=(7, 4))
        draw_row(left, row, style, len(row))
        if row[0].quantity in tables:
            table, column = tables[row[0].quantity]
            draw_bullseye(right, row[0].quantity, table.by_segment(column), table.flagged(), style)
    foot.text(
        0.03, 0.95, "\n".join(lines[:24]), va="top", size=9, linespacing=1.5, parse_math=False
    )
    return pixels(figure, 110)


def _summary(quantity: str, table: Table, column: str) -> Iterator[str]:
    for part in table.slices:
        values = [
            f"{row['region']} {row[column]:.{int(column.startswith('ecv'))}f} ({row['verdict']})"
            for row in part.rows
            if not row["segment"] and row[column] is not None
        ]
        yield f"{quantity}, {part.placed.level}:  {',  '.join(values)}"


def _quantity(subject: Subject) -> str:
    return f"{subject.phase.capitalize()} T1, ms".strip()


def _tables(subjects: Sequence[Subject]) -> dict[str, tuple[Table, str]]:
    """By quantity, the subjects' rows together, and the column to show."""
    tables: dict[str, tuple[Table, str]] = {}
    for subject in subjects:
        parts = [(_quantity(subject), subject.table, "t1_median_ms")]
        parts += [(f"{ecv.title}, %", ecv.table, "ecv_median_pct") for ecv in subject.ecv]
        for title, table, column in parts:
            if table.slices:
                tables[title] = tables.get(title, (Table(), ""))[0] + table, column
    return tables


def _t1_panels(subject: Subject) -> Iterator[Panel]:
    for index in subject.slices:
        yield _panel(subject, index, _quantity(subject), subject.result.maps.t1_ms)


def _ecv_panels(subject: Subject) -> Iterator[Panel]:
    for ecv in subject.ecv:
        for part in ecv.table.slices:
            yield _panel(subject, part.placed.slice_index, f"{ecv.title}, %", ecv.ecv_pct)


def _panel(subject: Subject, index: int, quantity: str, image: NDArray[np.float32]) -> Panel:
    result = subject.result
    title = subject.level(index) or f"slice {index}" * (len(result.hearts) > 1)
    return Panel(title, quantity, image[:, :, index], result.geometry, result.hearts[index])


def _sheet(panels: Sequence[Panel], style: Style, columns: int = _COLUMNS) -> Figure:
    if not 0 < len(panels) <= MAX_PANELS:
        raise InputError(f"a figure takes 1 to {MAX_PANELS} maps, not {len(panels)}")
    groups = {p.quantity: [q for q in panels if q.quantity == p.quantity] for p in panels}.values()
    columns = min(columns, max(map(len, groups)))
    rows = [-(-len(group) // columns) for group in groups]
    figure = canvas(_PANEL_IN * columns + 0.9, (_PANEL_IN + 0.25) * sum(rows))
    places = figure.subfigures(len(rows), 1, height_ratios=rows, squeeze=False)[:, 0]
    for place, group in zip(places, groups, strict=True):
        draw_row(place, group, style, columns)
    return figure
