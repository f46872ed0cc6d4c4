"""Figures and DICOM of stored results."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from .. import fitting
from ..errors import InputError
from ..io.results.staging import output
from .measuring import Haematocrit, Stored
from .subjects import source_of, subject_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Kind = Literal["map", "ecv", "bullseye", "before-after"]


def figure(
    results: Stored | Sequence[Stored],
    kind: Kind = "map",
    *,
    limits: tuple[float, float] | None = None,
    colours: str = "lipari",
    contours: bool = True,
    whole: bool = False,
    post: Stored | None = None,
    haematocrit: Haematocrit | None = None,
    source: Path | str | None = None,
) -> Figure:
    """A Matplotlib figure of one or more results, as reviewed.

    Args:
        limits, colours, contours, whole: See `export.style.Style`.
        post, haematocrit: For the ECV of one result that no cohort has paired.
        source: For "before-after", the folder of the source series if it has moved.
    """
    from ..export import figures
    from ..export.style import Style

    style = Style(limits, colours, contours, whole)
    several = (
        results if isinstance(results, Sequence) and not isinstance(results, str) else [results]
    )
    if post is not None and len(several) != 1:
        raise InputError("`post=` goes with one native result")
    if len(several) > figures.MAX_PANELS:
        raise InputError(f"a figure takes at most {figures.MAX_PANELS} results, not {len(several)}")
    subjects = [subject_of(result, post, haematocrit) for result in several]
    match kind:
        case "map":
            return figures.maps_figure(subjects, style)
        case "ecv":
            return figures.ecv_figure(subjects, style)
        case "bullseye":
            return figures.bullseye_figure(subjects, style)
        case "before-after":
            stored = [subject.result for subject in subjects]
            before = [fitting.fit(source_of(own, source)[1], own.meta.fit) for own in stored]
            return figures.before_after_figure(subjects, before, style)
    raise InputError(f"unknown figure {kind!r}; choose map, ecv, bullseye or before-after")


def save_dicom(
    result: Stored,
    out: Path | str,
    *,
    post: Stored | None = None,
    haematocrit: Haematocrit | None = None,
    source: Path | str | None = None,
    overwrite: bool = False,
) -> Path:
    """Write a result, as reviewed, as DICOM series in `out/<name>`, which it returns.

    They carry the patient's details from the source, so that an archive files them with the study.

    Args:
        post, haematocrit: For the ECV of a result that no cohort has paired.
        source: The folder of the source series, if it has moved.
    """
    from ..export.dicom import write_dicom

    subject = subject_of(result, post, haematocrit)
    found, _ = source_of(subject.result, source)
    folder = Path(out) / subject.result.folder.name
    with output(folder, overwrite, [subject.result.folder, *found.source.files]) as work:
        write_dicom(work, subject, found)
    return folder
