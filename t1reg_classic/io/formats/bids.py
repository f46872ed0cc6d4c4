"""BIDS file names, and the sidecars that a file inherits."""

import os
from functools import lru_cache
from pathlib import Path


def parse(stem: str) -> tuple[dict[str, str], str]:
    """The entities and the suffix of a name such as sub-01_inv-2_IRT1."""
    *pairs, suffix = stem.split("_")
    entities = dict(pair.split("-", 1) for pair in pairs if "-" in pair)
    return entities, "" if "-" in suffix else suffix


def inherited(image: Path, stem: str) -> list[Path]:
    """The sidecars of the dataset that apply to `image`, the most general first.

    One applies if it lies in the image's folder or above, has its suffix, and has no entity that
    the image lacks.
    """
    entities, suffix = parse(stem)
    if "sub" not in entities or not suffix:
        return []
    folders = list(Path(os.path.abspath(image)).parents)  # noqa: PTH100, since files may be links
    subject = [at for at, folder in enumerate(folders) if folder.name == f"sub-{entities['sub']}"]
    found = []
    for folder in reversed(folders[: subject[0] + 2 if subject else 1]):
        applicable = []
        for path in _sidecars(folder, suffix):
            own, own_suffix = parse(path.stem)
            is_bids = len(own) == path.stem.count("_") and own_suffix == suffix
            if is_bids and own.items() <= entities.items() and path.stem != stem:
                applicable.append((len(own), path))
        found += [path for _, path in sorted(applicable)]
    return found


def _sidecars(folder: Path, suffix: str) -> list[Path]:
    try:
        return _listed(folder, suffix, folder.stat().st_mtime_ns)
    except OSError:
        return []


@lru_cache(maxsize=64)
def _listed(folder: Path, suffix: str, changed_ns: int) -> list[Path]:
    """A dataset's root may hold thousands of subjects, so it is listed once."""
    return [path for path in folder.iterdir() if path.name.endswith(f"{suffix}.json")]
