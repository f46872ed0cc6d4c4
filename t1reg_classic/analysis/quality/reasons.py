"""A slice's reasons: sentences that say what the trouble is, and where."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...verdict import Verdict
from . import judging
from .examining import Findings, Scan
from .frames import Odd
from .judging import Cause, Errors
from .layout import Layout


class Part(NamedTuple):
    """A segment, or with no name the tissue."""

    name: str
    t1_ms: float | None
    errors: Errors


def frame_reasons(findings: Findings, verdict: Verdict) -> Iterator[str]:
    """Each cause once, with all the frames that share it."""
    suspects: dict[str, list[Odd]] = {}
    for odd in findings.odd:
        if odd.excess > 0:
            suspects.setdefault(odd.cause, []).append(odd)
    for cause, (first, *others) in suspects.items():
        also = " and ".join(f"frame {other.frame}" for other in others)
        yield f"Frame {first.frame} {cause}." + f" The same holds for {also}." * bool(others)
    if verdict == Verdict.PASS and findings.shift_pct is not None:
        yield f"Leaving out the suspect frames changes T1 by at most {findings.shift_pct:.1f}%."


def cause_reasons(
    parts: list[Part], findings: Findings, layout: Layout, scan: Scan
) -> Iterator[str]:
    """Each cause once, the gravest first, with where it is."""
    blamed: dict[Cause, list[tuple[str, float]]] = {}
    for name, _, errors in sorted(parts, key=lambda part: -judging.total_pct(part.errors)):
        for cause in judging.culprits(errors):
            blamed.setdefault(cause, []).append((name, judging.uncertainty_pct(errors)))
    for cause, places in blamed.items():
        names, most_pct = [name for name, _ in places], places[0][1]
        if names[0]:
            where = "every segment" if len(names) == len(parts) else _listed(names)
        elif cause in findings.errors:
            centre = layout.centres[findings.errors[cause].argmax()]
            i, j = np.divide([centre.real, centre.imag], scan.series.geometry.spacing_mm)
            where = f"the tissue, most of all near voxel {i:.0f},{j:.0f}"
        else:
            where = "the tissue"
        size = f"uncertain by up to {most_pct:.0f}%" if most_pct < 50 else "unknown"
        effect = f"T1 is {size} in {where}" if scan.maps else f"this shows in {where}"
        advice = " Register the series." * (cause is Cause.MOTION and scan.motion is None)
        yield f"{judging.words(cause)}: {effect}.{advice}"


def _listed(names: list[str]) -> str:
    """As in "the anterior and inferior wall": an examination may overrule the slice's level."""
    *first, last = (name.split()[-1] for name in names)
    return f"the {', '.join(first)} and {last} wall" if first else f"the {last} wall"
