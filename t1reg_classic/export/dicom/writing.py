"""Which series a result gives, and what each is called."""

import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ...errors import InputError
from ...io import Found
from ...verdict import Verdict
from ..subject import Subject
from . import images
from .header import Kind, study_of


def write_dicom(folder: Path, subject: Subject, found: Found) -> None:
    """Write a subfolder for each series. They carry the patient details of the source `found`.

    A rejected slice gives no map, no contours and no numbers.
    """
    result, slices = subject.result, subject.slices
    if not found.dicom_frames:
        raise InputError(f"{result.name}: its source is not DICOM, so it has no study to join")
    if not slices:
        raise InputError(f"{result.name}: it was rejected in review, so it is not handed on")
    with warnings.catch_warnings(action="ignore"):  # they quote the source's header
        study, moved = study_of(found), result.meta.motion.method is not None
        title = _description(subject, "MOCO frames" if moved else "frames", slices)
        images.write_frames(folder / "corrected", study, found, title, result.corrected, moved)
        if not result.has_maps:
            return
        from ..figures import results_page
        from .objects import write_contours, write_page

        def write_map(
            name: str, kind: Kind, title: str, values: np.ndarray, kept: list[int]
        ) -> list:
            return images.write_map(
                folder / name, study, found, kind, title, values, result.geometry, kept
            )

        maps = result.maps
        t1 = write_map("t1", Kind.T1, _description(subject, "T1", slices), maps.t1_ms, slices)
        write_map(
            "t1_sd", Kind.T1_SD, _description(subject, "T1 SD", slices), maps.t1_sd_ms, slices
        )
        for number, ecv in enumerate(subject.ecv, 1):
            facts = ecv.record["slices"]
            kept, verdicts = ([fact[key] for fact in facts] for key in ("slice", "verdict"))
            title = _description(subject, ecv.title, kept, verdicts)
            write_map("ecv" + f"-{number}" * (number > 1), Kind.ECV, title, ecv.ecv_pct, kept)
        if (labels := result.labels()[:, :, slices]).any():
            title = _description(subject, "contours", slices)
            write_contours(folder / "contours", found, title, labels, t1, subject.edited)
        title = _description(subject, "results", slices)
        write_page(folder / "page", found, title, results_page(subject, title), t1[0])


def _description(
    subject: Subject, what: str, slices: list[int], verdicts: Iterable[str] | None = None
) -> str:
    """The gravest facts come first, since a list of series shows only the start."""
    own = (subject.verdict(index) for index in slices)
    levels = "/".join(filter(None, dict.fromkeys(map(subject.level, slices))))
    excluded = ",".join(map(str, subject.result.meta.fit.exclude))
    contrast = subject.phase if verdicts is None else ""
    words = [
        f"t1moco {what}",
        contrast,
        levels,
        Verdict.worst(own if verdicts is None else verdicts).upper(),
        excluded and f"no frame {excluded}",
        "(research)",
    ]
    return " ".join(filter(None, words))
