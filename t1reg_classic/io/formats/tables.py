"""Text tables: reading them as people and spreadsheets write them, and writing them safely."""

import codecs
import csv
import io
import math
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path

from ...errors import InputError

MAX_BYTES = 32 * 2**20
_DELIMITERS = "\t;,|"
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Row:
    """One row of a table. `row["rv_anterior"]` is its text in that column, or "" if it has none."""

    path: Path
    line: int
    cells: Mapping[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.path}, line {self.line}: {cause}")

    def number(self, column: str) -> float:
        """The cell as a finite number, with a decimal point or comma."""
        text = self[column].replace(",", ".").replace("\N{MINUS SIGN}", "-")
        if not _NUMBER.fullmatch(text) or not math.isfinite(float(text)):
            raise self.error(f"{column} must be a number, not {self[column]!r}")
        return float(text)

    def file(self, column: str) -> Path:
        """The cell as a path, which is relative to the table's folder."""
        if not self[column]:
            raise self.error(f"{column} is empty; give a path")
        return self.path.parent / Path(self[column].replace("\\", "/")).expanduser()


def read_table(path: Path | str, required: Sequence[str]) -> list[Row]:
    """The rows below the first line that names every `required` column.

    Column names are matched in lower case, with underscores for spaces and punctuation. Titles,
    empty rows, repeats of the header and a closing total are passed over. So is a comment: a line
    that starts with `#` and fills no other column.
    """
    path = Path(path)
    text = read_text(path)
    readings = []
    for delimiter in _DELIMITERS:
        records = _records(path, text, delimiter)
        for index, (_, cells) in enumerate(records):
            names = [_column_name(cell) for cell in cells]
            if set(required) <= set(names):
                readings.append((names, records[index + 1 :]))
                break
    if not readings:
        raise InputError(
            f"{path}: no line names the columns {', '.join(required)}; "
            "add such a header, separated by commas, semicolons or tabs"
        )
    names, records = max(readings, key=lambda reading: len(reading[0]))
    if repeated := [name for name in names if name and names.count(name) > 1]:
        raise InputError(f"{path}: the column {repeated[0]} appears twice; remove one")
    rows = []
    for line, cells in records:
        if _is_comment(cells, names) or [_column_name(cell) for cell in cells] == names:
            continue
        row = Row(path, line, dict(zip(names, cells, strict=False)))
        if any(cells[len(names) :]):
            raise row.error("more cells than columns; put quotes around a cell that holds a comma")
        rows.append(row)
    if rows and records[-1][1][0].lower() in {"total", "sum"}:
        rows.pop()
    if not rows:
        raise InputError(f"{path}: the table has no rows below its header")
    return rows


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    """Write a table whose text stays text in a spreadsheet. None and NaN are empty cells."""
    with Path(path).open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_safe_cell, columns))
        writer.writerows([_safe_cell(row.get(column)) for column in columns] for row in rows)


def read_text(path: Path) -> str:
    """A text file in any encoding that Excel saves, or a workbook's first sheet as tabbed text."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: past the limit of {MAX_BYTES // 2**20} MB for a table")
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error
    if content.startswith(b"PK\3\4"):
        return _sheet_text(path, content)
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = content.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeError:
        text = content.decode("cp1252", "replace")
    if "\0" in text:
        raise InputError(f'{path}: not a text file; save it as "CSV UTF-8" or as .xlsx')
    return io.StringIO(text, newline=None).read()


def _sheet_text(path: Path, content: bytes) -> str:
    import openpyxl

    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            book.worksheets[0].reset_dimensions()  # some writers state them wrongly
            for row in book.worksheets[0].values:
                writer.writerow(row)
                if text.tell() > MAX_BYTES:
                    break
    except Exception as error:  # damaged bytes can make openpyxl raise nearly anything
        raise InputError(f"{path}: not a readable workbook; save it as .xlsx or CSV") from error
    if text.tell() > MAX_BYTES:
        raise InputError(f"{path}: past the limit of {MAX_BYTES // 2**20} MB for a table")
    return text.getvalue()


def _is_comment(cells: Sequence[str], names: Sequence[str]) -> bool:
    """A label may start with # too, but it is a name or number, and its row has other cells."""
    is_label = re.fullmatch(r"#\S+|# ?\d\S*", cells[0]) or len(cells) == len(names)
    return cells[0].startswith("#") and not (is_label and any(cells[1:]))


def _records(path: Path, text: str, delimiter: str) -> list[tuple[int, list[str]]]:
    """The rows that hold anything, each with its line number."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}; check the quotes") from error
    return [(line, cells) for line, cells in rows if any(cells)]


def _column_name(cell: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", cell.lower()))


def _safe_cell(value: object) -> object:
    if value is None or isinstance(value, Real):
        return "" if value is None or math.isnan(value) else value
    text = str(value)
    return f"'{text}" if text.lstrip()[:1] in {"=", "+", "-", "@"} else text
