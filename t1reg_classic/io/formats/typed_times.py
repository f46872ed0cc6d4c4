"""Times as a person types them or a spreadsheet saves them."""

import csv
import re
import unicodedata
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from .tables import read_text

_MAX_CHARACTERS = 2**18
_MAX_TITLE_LINES = 20
_PLAIN = re.compile(r"[+-]?(\d+[.,]?\d*|\.\d+)(e[+-]?\d+)?|inf", re.IGNORECASE)
_GROUPED = re.compile(r"\d{1,3}(?:[ '\u2019]\d{3}(?:[.,]\d+)?|,\d{3}\.\d+|\.\d{3},\d+)")
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d?[.,]\d{3}")
_SPACED_THOUSANDS = re.compile(r"(?<=\d)[\xa0\u202f\u2009](?=\d{3}\b)")
_UNIT = re.compile(r"(?<=[\d.]) ?(msec|ms)\b", re.IGNORECASE)
_TIME_COLUMN = re.compile(r"(?<![a-z])t[is](?![a-z])|time|^ms$", re.IGNORECASE)

Line = tuple[int, list[str]]


def read_times(text_or_path: str | Path) -> NDArray[np.float64]:
    """Milliseconds from a list, or from a file with a row, a column or one row per slice."""
    given = str(text_or_path)
    is_list = isinstance(text_or_path, str) and re.fullmatch(
        r"([\d\s.,;+\[\]()-]|inf|msec|ms|(?<=\d)e)*", given, re.IGNORECASE
    )
    where, text = ("`times_ms=`", given) if is_list else (given, read_text(Path(given)))
    if len(text) > _MAX_CHARACTERS:
        raise InputError(f"{where}: too long to be a list of times")
    lines = _split(unicodedata.normalize("NFKC", _SPACED_THOUSANDS.sub("'", text)))
    rows = _named_column(where, lines) or _bare_rows(lines)
    if not rows:
        raise InputError(f"{where}: no times found; give milliseconds as one row or one column")
    if _counts([cell for _, cells in rows for cell in cells]):
        raise InputError(f"{where}: these only number the frames; give the times in milliseconds")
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
    lines = [
        (number, re.sub(r"[\[\]()]", "", _UNIT.sub("", line.partition("#")[0])))
        for number, line in enumerate(text.splitlines(), 1)
    ]
    numeric = [line.strip() for _, line in lines if re.search(r"(^|[\s,;|\"])\d", line)]
    numeric = [line for line in numeric if not re.search(r"[a-z]{2}", line, re.I)] or numeric
    unquoted = re.sub(r'"[^"]*"', "quoted", "\n".join(numeric))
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
        all(re.fullmatch(rf"0*{first + n}(\.0*)?", cell) for n, cell in enumerate(cells))
        for first in (0, 1)
    )


def _named_column(where: str, lines: list[Line]) -> list[Line]:
    """The one column of times in a table with a header, if that is what the lines are."""
    for start, (_, header) in enumerate(lines[:_MAX_TITLE_LINES]):
        named = [at for at, cell in enumerate(header) if _TIME_COLUMN.search(cell)]
        body = [
            (line, cells + [""] * len(header)) for line, cells in lines[start:] if cells != header
        ]
        if body and {"ms"} <= set(body[0][1]) <= {"", "-", "ms"}:
            del body[0]  # a row of units
        if (
            len(named) != 1
            or len(body) < 3
            or not _is_number(body[1][1][named[0]])
            or any(_TIME_COLUMN.search(cell) for cell in body[0][1][: named[0] + 1])
            or any(sum(map(bool, cells)) > sum(map(bool, header)) for _, cells in body)
        ):
            continue
        for line, cells in body:  # a stray line would also upset the order
            _number(where, line, cells[named[0]])
        for at, name in enumerate(header):
            is_index = at != named[0] and re.fullmatch(r"frame|image|index", name, re.IGNORECASE)
            if is_index and not _counts([cells[at] for _, cells in body]):
                raise InputError(f"{where}: the frames are not in order; sort the rows by frame")
        return [(line, [cells[named[0]]]) for line, cells in body]
    return []


def _bare_rows(lines: list[Line]) -> list[Line]:
    """The lines of numbers, without titles, row labels and frame numbers."""
    start = next((at for at, (_, cells) in enumerate(lines) if _is_data(cells)), len(lines))
    rows = [(line, [cell for cell in cells if cell]) for line, cells in lines[start:]]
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
