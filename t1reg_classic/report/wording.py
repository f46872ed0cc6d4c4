"""A result's record in plain words, for the report and the terminal."""

from collections.abc import Mapping
from typing import Any

Record = Mapping[str, Any]

_SCHEMES = {"molli": "MOLLI", "shmolli": "ShMOLLI", "sasha": "SASHA", "ir": "Inversion recovery"}
_YUE = (
    "Yue C, et al. Contrast-insensitive motion correction for MRI cardiac T1 mapping. "
    "Biomed Signal Process Control 2025;102:107330."
)
_ELASTIX = "elastix (Klein et al. 2010, doi:10.1109/TMI.2009.2035616), through itk-elastix."
_SOURCES = {
    "momind-opt": f"The similarity measure: {_YUE}",
    "unet": f"The network, adapted from: {_YUE}",
    "moconet": "The network, adapted from: Gonzales et al. 2021, doi:10.3389/fcvm.2021.768245.",
    "elastix-mi": f"Registration: {_ELASTIX} Its settings: {_YUE}",
    "elastix-pca": f"Registration: {_ELASTIX} The groupwise measure: Huizinga et al. 2016, "
    "doi:10.1016/j.media.2015.12.004.",
    "molli": "The MOLLI fit: Messroghli et al. 2004, doi:10.1002/mrm.20110.",
    "shmolli": "The ShMOLLI fit: Piechnik et al. 2010, doi:10.1186/1532-429X-12-69.",
    "sasha": "The SASHA fit: Chow et al. 2014, doi:10.1002/mrm.24878.",
}


def summary(record: Record) -> str:
    series = record["series"]
    x, y, slices, frames = series["shape"]
    pixel = " \N{MULTIPLICATION SIGN} ".join(f"{size:.3g}" for size in series["spacing_mm"])
    parts = [
        _SCHEMES.get(series["scheme"], "No T1 fit"),
        f"{frames} frames" + f", {slices} slices" * (slices > 1),
        f"{x} \N{MULTIPLICATION SIGN} {y} pixels of {pixel} mm",
    ]
    return " · ".join(parts)


def verdicts(record: Record) -> list[tuple[str, str, list[str]]]:
    """A verdict, its title and its reasons for each slice; slices that pass share one."""
    slices = record["quality"]["slices"]
    several = len(slices) > 1
    lines = [
        (part["verdict"], f"Slice {index}: " * several + part["verdict"].upper(), part["reasons"])
        for index, part in enumerate(slices)
        if part["verdict"] != "pass"
    ]
    if passed := [str(index) for index, part in enumerate(slices) if part["verdict"] == "pass"]:
        title = f"Slice{'s' * (len(passed) > 1)} {', '.join(passed)}: " * several + "PASS"
        lines.append(("pass", title, ["The automatic checks found nothing wrong."]))
    return lines


def worst_slice(record: Record) -> int:
    scores = [part["score"] for part in record["quality"]["slices"]]
    return scores.index(min(scores)) if scores else 0


def settings(record: Record) -> dict[str, str]:
    chosen, series, motion = record["settings"], record["series"], record["motion"]
    fit = chosen["fit"]
    rows = {"Motion correction": motion["method"] or "none"}
    if motion["method"]:
        reference = motion["reference"]
        rows["Position"] = "mean of the frames" if reference is None else f"frame {reference}"
    for name, value in (motion["settings"] or {}).items():
        rows[name.replace("_", " ").capitalize()] = str(value)
    rows["Mask"] = "given" if chosen["mask"] else "none"
    if series["scheme"] in _SCHEMES:
        rows["Scheme"] = f"{_SCHEMES[series['scheme']]} ({series['scheme_from']})"
        rows["Times from"] = series["times_from"]
        rows["Polarity"] = "measured" if series["signed"] else "magnitude images"
        rows["Frames left out"] = ", ".join(map(str, fit["exclude"])) or "none"
    if series["scheme"] in ("molli", "shmolli"):
        rows["Efficiency factor"] = f"{fit['efficiency_factor']:g}"
    if series["scheme"] == "sasha":
        rows["Fit parameters"] = str(fit["sasha_parameters"])
    return rows | {"Software": f"t1moco {record['tool_version']}"}


def citations(record: Record) -> list[str]:
    scheme = record["series"]["scheme"]
    lines = [f"The software: t1moco (t1reg-classic) {record['tool_version']}."]
    lines += [_SOURCES[key] for key in (record["motion"]["method"], scheme) if key in _SOURCES]
    if scheme in _SCHEMES:
        lines += [
            "The SD map: Kellman et al. 2013, doi:10.1186/1532-429X-15-56.",
            "The colours: Lipari (Crameri F, Scientific colour maps), as recommended in Fuderer M, "
            "et al. Color-map recommendation for MR relaxometry maps. "
            "Magn Reson Med 2025;93:490-506.",
        ]
    return lines
