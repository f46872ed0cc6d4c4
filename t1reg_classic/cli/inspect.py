"""t1moco inspect"""

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..errors import as_flags
from . import options

if TYPE_CHECKING:
    from ..io import Found, Skipped

FORMAT_VERSION = 1


@click.command("inspect")
@options.input_path
@options.reading
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with every file's path.")
def command(input_path: Path, as_json: bool, **reading: Any) -> None:
    """List the series in INPUT, their times and scheme, and why the rest was skipped.

    The exit status is 1 if a series would be refused, or there is none.
    """
    from .. import io
    from ..io.discovery.search import nothing_found

    scan = io.scan(input_path, allow_none=True, **reading)
    scan = io.Scan(tuple(map(io.verify, scan.found)), scan.skipped)
    if as_json:
        listing = {
            "format_version": FORMAT_VERSION,
            "series": [_series_record(found) for found in scan.found],
            "skipped": [_skipped_record(skipped) for skipped in scan.skipped],
        }
        click.echo(json.dumps(listing, indent=2, allow_nan=False))
    else:
        lines = [line for found in scan.found for line in _series_lines(found)]
        lines += ["Skipped:"] * bool(scan.skipped)
        lines += [line for skipped in scan.skipped for line in _skipped_lines(skipped)]
        click.echo("".join(f"{_printable(line)}\n" for line in lines), nl=False)
    if not scan.found:
        raise click.ClickException(nothing_found(input_path, scan.skipped))
    if refused := sum(found.problem is not None for found in scan.found):
        raise click.ClickException(f"{refused} of {len(scan.found)} series would be refused")


def _series_record(found: Found) -> dict[str, Any]:
    geometry, source, sound = found.geometry, found.source, found.problem is None
    times = None if found.times_ms is None else found.times_ms.tolist()
    return {
        "name": found.name,
        "series_numbers": found.numbers,
        "refused": found.problem and as_flags(found.problem),
        "shape": geometry and [*geometry.shape, found.n_frames],
        "spacing_mm": geometry and [round(size, 6) for size in geometry.spacing_mm],
        "times_ms": times and [[None if math.isinf(t) else t for t in row] for row in times],
        "times_from": source.times_from if sound else None,
        "scheme": found.scheme if sound else None,
        "scheme_from": source.scheme_from if sound else None,
        "notes": source.notes,
        "scanner_map": found.map_loader is not None,
        "files": list(map(str, source.files)),
    }


def _skipped_record(skipped: Skipped) -> dict[str, Any]:
    return {
        "name": skipped.name,
        "series_numbers": skipped.numbers,
        "reason": skipped.reason,
        "files": list(map(str, skipped.files)),
    }


def _series_lines(found: Found) -> list[str]:
    source = found.source
    rows = [("files", _files(source.files))]
    if found.geometry:
        (x, y, slices), (dx, dy) = found.geometry.shape, found.geometry.spacing_mm
        pixels = f"{x} x {y} pixels of {dx:.3g} x {dy:.3g} mm"
        rows.append(
            ("size", f"{pixels}, {_count(slices, 'slice')}, {_count(found.n_frames, 'frame')}")
        )
    if found.problem:
        rows.append(("REFUSED", as_flags(found.problem)))
    elif found.times_ms is None:
        rows.append(("times", "none; it can be registered, but a fit needs --times"))
    else:
        rows.append(("scheme", f"{found.scheme} ({source.scheme_from})"))
        rows.append(("times", f"in ms, from {source.times_from}"))
        lists = [" ".join(f"{time:g}" for time in row) for row in found.times_ms]
        if len(set(lists)) == 1:
            rows.append(("", lists[0]))
        else:
            rows += [("", f"slice {index}: {times}") for index, times in enumerate(lists)]
    if found.map_loader:
        rows.append(("map", "the scanner's own is here too, for comparison"))
    rows += [("note", note) for note in source.notes]
    return [found.name, *(f"  {label:8}{text}" for label, text in rows), ""]


def _skipped_lines(skipped: Skipped) -> list[str]:
    numbers = ", ".join(map(str, skipped.numbers))
    label = skipped.name or (f"series {numbers}" if numbers else _count(len(skipped.files), "file"))
    return [f"  {label}: {skipped.reason}", f"      {_files(skipped.files)}"]


def _files(files: tuple[Path, ...]) -> str:
    return f"{files[0]} and {len(files) - 1} more" if len(files) > 1 else str(files[0])


def _count(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _printable(text: str) -> str:
    """File names may hold control characters, which a terminal would obey."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)
