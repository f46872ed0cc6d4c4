"""A user's folder of series, as examples."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from scipy.cluster.hierarchy import DisjointSet

from ...errors import InputError
from ...io import Found
from ...io.formats.tables import read_table
from ...registration import register
from .examples import Example

Hearts = dict[str, tuple[float, float]]


def subjects_of(series: Sequence[Found], root: Path) -> list[str]:
    """Series are of one subject if they share a study, or a folder directly under `root`."""
    linked = DisjointSet()
    for found in series:
        folders = found.source.files[0].absolute().relative_to(root.absolute()).parts[:-1]
        keys = [("series", found.name), *(("folder", name) for name in folders[:1])]
        for key in keys + [("study", found.study)] * bool(found.study):
            linked.add(key)
            linked.merge(keys[0], key)
    return [repr(linked["series", found.name]) for found in series]


def read_hearts(path: Path, series: Sequence[Found]) -> Hearts:
    """Each listed series' heart, from a table with the columns `series`, `i` and `j`."""
    geometries = {found.name: found.geometry for found in series}
    hearts: Hearts = {}
    for row in read_table(path, ("series", "i", "j")):
        name, place = row["series"], (row.number("i"), row.number("j"))
        if name not in geometries:
            raise row.error(f"there is no series {name!r}; `t1moco inspect` lists the names")
        if hearts.setdefault(name, place) != place:
            raise row.error(f"{name} has two different places; keep one")
        geometry = geometries[name]
        if geometry and not all(0 <= at < n for at, n in zip(place, geometry.shape, strict=False)):
            raise row.error(f"{place} lies outside the image of {geometry.shape[:2]} voxels")
    return hearts


def examples_of(found: Found, subject: str, hearts: Hearts, *, labelled: bool) -> Iterator[Example]:
    """One for each slice. If `labelled`, the optimiser's motion stands in for the truth."""
    series = found.load()
    if series.n_frames < 2:
        raise InputError(f"{found.source.files[0]}: training needs at least 2 frames; remove it")
    motion = register(series) if labelled else None
    for index in range(series.n_slices):
        yield Example.of_slice(series, index, motion, hearts.get(found.name), subject)
