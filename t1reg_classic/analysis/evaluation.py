"""Measuring folders of results against what is known of their series, a folder for each method."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, fields
from functools import cache
from pathlib import Path
from typing import Any

from ..contours import BLOOD, MYOCARDIUM
from ..errors import InputError, T1MocoError
from ..failures import describe
from ..io.formats.masks import read_masks
from ..io.formats.tables import write_csv
from ..io.results import RECORD, Result, is_result, open_result
from ..io.results.staging import staged_files
from ..io.sources import read_sources
from .comparison import Difference, Figures, Summary, compare, measure_names, summarise
from .measures import Reference, measure
from .references import read_landmarks, read_motion

_PLACEHOLDER = re.compile(r"\{(name|stem|folder)\}")
_TRUTH_FILES = {
    "mask": "frame_labels.nii.gz",
    "landmarks": "landmarks.csv",
    "forward": "forward.nii.gz",
}


@dataclass(frozen=True)
class Known:
    """Where the truth lies. A file's name may hold {name}, {stem} or {folder}.

    Attributes:
        truth: The simulator's output folder, in place of all the files.
        motion, forward: The true displacement, or else its inverse.
    """

    truth: Path | str | None = None
    mask: Path | str | None = None
    landmarks: Path | str | None = None
    motion: Path | str | None = None
    forward: Path | str | None = None
    blood_label: int = BLOOD
    wall_label: int = MYOCARDIUM

    def __post_init__(self) -> None:
        if (self.truth and self.patterns) or (self.motion and self.forward):
            raise InputError("give `truth=` alone, and only one of `motion=` and `forward=`")
        if self.blood_label == self.wall_label:
            raise InputError("blood and wall need two different labels")

    @property
    def patterns(self) -> dict[str, str]:
        kinds = ("mask", "landmarks", "motion", "forward")
        return {kind: str(file) for kind in kinds if (file := getattr(self, kind))}


@dataclass(frozen=True)
class Evaluation:
    """What `evaluate` found.

    Attributes:
        figures: By method, then series, then measure.
        failures: Why each result that is left out could not be measured.
    """

    figures: Figures
    summaries: list[Summary]
    differences: list[Difference]
    failures: list[str]

    def save(
        self, path: Path | str, *, overwrite: bool = False, inputs: Iterable[Path] = ()
    ) -> list[Path]:
        """Write a row per result to `path`, and the summaries and the tests beside it."""
        path = Path(path)
        files = [path, path.with_suffix(".summary.csv"), path.with_suffix(".wilcoxon.csv")]
        rows: list[dict[str, Any]] = [
            {"method": method, "result": name, **row}
            for method, series in self.figures.items()
            for name, row in series.items()
        ]
        names = [file.name for file in files]
        with staged_files(path.parent, names, overwrite, list(inputs)) as work:
            write_csv(work / names[0], ["method", "result", *measure_names(self.figures)], rows)
            write_csv(work / names[1], _columns(Summary), map(asdict, self.summaries))
            write_csv(work / names[2], _columns(Difference), map(asdict, self.differences))
        return files


def evaluate(
    folders: Iterable[Path | str],
    known: Known | None = None,
    *,
    progress: Callable[[int], object] | None = None,
) -> Evaluation:
    """Each of `folders` is one method's output folder, or a result in it."""
    known, methods = known or Known(), by_method(folders)
    if len({folder.name for found in methods.values() for folder in found}) > 1:
        for kind, text in known.patterns.items():
            if not _PLACEHOLDER.search(text):
                raise InputError(
                    f"there are several series, so `{kind}=` needs {{name}}, {{stem}} or {{folder}}"
                )
    sources, failures = cache(read_sources), []
    figures: dict[str, dict[str, dict[str, float]]] = {method: {} for method in methods}
    for method, found in methods.items():
        for folder in found:
            try:
                paths = _paths(folder.name, known, sources(folder.parent))
                figures[method][folder.name] = _measure(open_result(folder), paths, known)
            except (T1MocoError, OSError) as error:
                failures.append(f"{method}/{folder.name}: {describe(error)}")
            if progress:
                progress(1)
    return Evaluation(figures, summarise(figures), compare(figures), failures)


def by_method(folders: Iterable[Path | str]) -> dict[str, list[Path]]:
    """Result folders by method, which is the name of the folder that they are in."""
    groups: dict[Path, set[Path]] = {}
    for folder in map(Path, folders):
        inside = [file.parent for file in folder.resolve().glob(f"[!.]*/{RECORD}")]
        if not (found := [folder.resolve()] if is_result(folder) else inside):
            raise InputError(f"{folder}: it holds no result; give the folder that results went to")
        groups.setdefault(found[0].parent, set()).update(found)
    distinct = len({parent.name for parent in groups}) == len(groups)
    return {p.name if distinct else str(p): sorted(found) for p, found in groups.items()}


def _columns(kind: type) -> list[str]:
    return [part.name for part in fields(kind)]


def _paths(name: str, known: Known, sources: Mapping[str, Path]) -> dict[str, Path]:
    values = {"name": name}
    if source := sources.get(name):
        values |= {"folder": str(source.parent), "stem": Path(source.name.removesuffix(".gz")).stem}
    if known.truth:
        truth, names = Path(known.truth), [values[key] for key in ("stem", "name") if key in values]
        for folder in (root / name for root in (truth / "truth", truth) for name in names):
            if (folder / "truth.json").is_file():
                return {kind: folder / name for kind, name in _TRUTH_FILES.items()}
        raise InputError(f"{truth} has no truth for {names[0]}; give OUT of `t1moco simulate`")

    def fill(match: re.Match[str]) -> str:
        if match[1] not in values:
            raise InputError(f"no sources.csv lists this result, so use {{name}}, not {match[0]}")
        return values[match[1]]

    return {kind: Path(_PLACEHOLDER.sub(fill, text)) for kind, text in known.patterns.items()}


def _measure(result: Result, paths: dict[str, Path], known: Known) -> dict[str, float]:
    motion = result.motion
    parts: dict[str, Any] = {"blood_label": known.blood_label, "wall_label": known.wall_label}
    if "mask" in paths:
        parts["labels"] = read_masks(paths["mask"], motion.geometry, motion.n_frames)
    if "landmarks" in paths:
        parts["landmarks"] = read_landmarks(paths["landmarks"], motion)
    if "motion" in paths:
        parts["forward"] = read_motion(paths["motion"], motion).inverse()
    if "forward" in paths:
        parts["forward"] = read_motion(paths["forward"], motion)
    return measure(motion, result.maps if result.has_maps else None, Reference(**parts))
