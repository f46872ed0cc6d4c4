"""Times as a person types them or a spreadsheet saves them."""

import csv
import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from .tables import read_text

_MAX_CHARACTERS = 2**20
_PLAIN = re.compile(r"[+-]?(\d+[.,]?\d*|\.\d+)(e[+-]?\d+)?|inf", re.IGNORECASE)
_GROUPED = re.compile(r"\d{1,3}(?:[ '\u2019]\d{3}(?:[.,]\d+)?|,\d{3}\.\d+|\.\d{3},\d+)")
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d?[.,]\d{3}")
_UNIT = re.compile(r"(?<=[\d.]) ?(msec|ms)\b", re.IGNORECASE)
_TIME_COLUMN = re.compile(r"(?<![a-z])t[is](?![a-z])|time|^ms$", re.IGNORECASE)

Line = tuple[int, list[str]]


def read_times(text_or_path: str | Path) -> NDArray[np.float64]:
    """Milliseconds from a list, or from a file with a row, a column or one row per slice."""
    given = str(text_or_path)
    is_list = isinstance(text_or_path, str) and re.fullmatch(
        r"([\d\s.,;+\[\]()-]|inf|msec|ms|(?<=\d)e)*", given, re.IGNORECASE
    )
    where, text = ("--times", given) if is_list else (given, read_text(Path(given), "replace"))
    if len(text) > _MAX_CHARACTERS:
        raise InputError(f"{where}: too long to be a list of times")
    lines = _split(text)
    start = next((at for at, (_, cells) in enumerate(lines) if _is_data(cells)), None)
    if start is None:
        raise InputError(f"{where}: no times found; give milliseconds as one row or one column")
    rows = _time_cells(where, lines[start - 1][1] if start else [], lines[start:])
    values = [[_number(where, line, cell) for cell in cells] for line, cells in rows]
    flat = np.array([value for row in values for value in row])
    if flat.size > 1 and 0 < flat[np.isfinite(flat)].max(initial=0) <= 60 and np.median(flat) < 20:
        raise InputError(
            f"{where}: these times look like seconds, the longest being {flat.max():g}; "
            "give milliseconds"
        )
    for line, cells in rows:
        for cell in filter(_MAYBE_THOUSANDS.fullmatch, cells):
            raise InputError(
                f"{where}, line {line}: {cell} could be a fraction or thousands; "
                "write milliseconds with no thousands separator"
            )
    # Rows of unequal length are one list that was wrapped, say after each inversion.
    is_table = len({len(row) for row in values}) == 1 and len(values) > 1 < len(values[0])
    return np.array(values) if is_table else flat


def _split(text: str) -> list[Line]:
    text = re.sub(r"\]\s*,\s*\[", "\n", text)
    text = re.sub(r"(?<=\d)[\xa0\u202f\u2009](?=\d{3}\b)", "'", text).replace("\xa0", " ")
    lines = [
        (number, re.sub(r"[\[\]()]", "", _UNIT.sub("", line.partition("#")[0])))
        for number, line in enumerate(text.splitlines(), 1)
    ]
    numeric = [line.strip() for _, line in lines if re.search(r"(^|[\s,;|\"])\d", line)]
    numeric = [line for line in numeric if not re.search(r"[a-z]{2}", line, re.I)] or numeric
    unquoted = re.sub(r'"[^"]*"', "0", "\n".join(numeric))
    delimiter = next((mark for mark in "\t;|," if mark in unquoted), " ")
    # Commas are decimal points in "97,5 177,5", and in a column of such numbers.
    words = unquoted.split()
    if (
        delimiter == ","
        and len(words) > 2
        and all(
            re.fullmatch(r"\d+(,\d\d?)?|\d\d?,\d{3}|\d+\.\d{3},\d+|\d+,\d{3}\.\d+", word)
            for word in words
        )
        and not _counts([word.partition(",")[0] for word in words])
    ):
        delimiter = " "
    if (
        delimiter == " "
        and len(numeric) > 2
        and all(re.fullmatch(r"\d{1,3}( \d{3})?", line) for line in numeric)
        and not _counts([line.split()[0] for line in numeric])
    ):
        delimiter = "\t"  # a column with spaces between thousands
    split = []
    for number, line in lines:
        row = next(
            csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True)
        )
        if any(cells := [cell.strip().rstrip(",") for cell in row]):
            split.append((number, cells))
    return split


def _is_number(cell: str) -> bool:
    return bool(_PLAIN.fullmatch(cell) or _GROUPED.fullmatch(cell))


def _is_data(cells: list[str]) -> bool:
    """Whether a line holds times, and is no title or header."""
    filled = [cell for cell in cells if cell]
    numbers = [cell for cell in filled if _is_number(cell)]
    if len(numbers) > 2 and _counts(numbers):
        return False
    return (
        len(numbers) == len(filled)
        or len(numbers) > 2
        or (len(numbers) == 2 and _is_number(filled[0]))
    )


def _counts(cells: list[str]) -> bool:
    """Whether the cells number the frames."""
    return len(cells) > 1 and any(
        cells == [str(first + n) for n in range(len(cells))] for first in (0, 1)
    )


def _time_cells(where: str, header: list[str], lines: list[Line]) -> list[Line]:
    """The lines without labels, frame numbers and other columns."""
    lines = [(line, cells) for line, cells in lines if cells != header]
    named = [at for at, cell in enumerate(header) if _TIME_COLUMN.search(cell)]
    width = len(header)
    if (
        len(lines) > 2
        and len(named) == 1
        and sum(map(bool, header)) > 1
        and all(len(cells) == width for _, cells in lines)
    ):
        for at, name in enumerate(header):
            if re.match(r"frame|image|index", name, re.I) and not _counts(
                [c[at] for _, c in lines]
            ):
                raise InputError(f"{where}: the frames are not in order; sort the rows by frame")
        return [(line, [cells[named[0]]]) for line, cells in lines]
    rows = [(line, [cell for cell in cells if cell]) for line, cells in lines]
    if all(len(cells) > 1 for _, cells in rows) and _counts([cells[0] for _, cells in rows]):
        return [(line, cells[1:]) for line, cells in rows]
    for _, cells in rows:
        while len(cells) > 3 and not re.match(r"[\d.+-]|inf", cells[0], re.IGNORECASE):
            del cells[0]
    return rows


def _number(where: str, line: int, cell: str) -> float:
    if _GROUPED.fullmatch(cell):
        cell = re.sub(r"\D", "", cell, count=1)
    elif not _PLAIN.fullmatch(cell):
        raise InputError(f"{where}, line {line}: {cell[:30]!r} is not a time in milliseconds")
    return float(cell.replace(",", "."))
