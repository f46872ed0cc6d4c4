"""A result's record in plain words, for the report and the terminal."""

from ..io.results import Record
from ..registration import METHODS
from ..scheme import Scheme
from ..verdict import Quality, Verdict


def summary(record: Record) -> str:
    series = record.series
    x, y, slices, frames = series.shape
    pixel = " \N{MULTIPLICATION SIGN} ".join(f"{size:.3g}" for size in series.spacing_mm)
    parts = [
        "No T1 fit" if series.scheme is Scheme.NONE else series.scheme.facts.title,
        f"{frames} frames" + f", {slices} slices" * (slices > 1),
        f"{x} \N{MULTIPLICATION SIGN} {y} pixels of {pixel} mm",
    ]
    return " · ".join(parts)


def verdict_lines(quality: Quality) -> list[tuple[str, str, tuple[str, ...]]]:
    """A verdict, its title and its reasons for each slice; those that simply pass share one."""
    slices, several = dict(enumerate(quality.slices)), len(quality.slices) > 1
    lines = [
        (str(part.verdict), f"Slice {index}: " * several + part.verdict.upper(), part.reasons)
        for index, part in slices.items()
        if part.verdict != Verdict.PASS or part.reasons
    ]
    if passed := [
        str(index)
        for index, part in slices.items()
        if part.verdict == Verdict.PASS and not part.reasons
    ]:
        title = f"Slice{'s' * (len(passed) > 1)} {', '.join(passed)}: " * several + "PASS"
        lines.append(("pass", title, ("The automatic checks found nothing wrong.",)))
    return lines


def settings(record: Record) -> dict[str, str]:
    series, motion, fit = record.series, record.motion, record.fit
    rows = {"Motion correction": motion.method or "none"}
    if motion.method:
        fixed = motion.reference
        rows["Position"] = "mean of the frames" if fixed is None else f"frame {fixed}"
    for name, value in (motion.settings or {}).items():
        rows[name.replace("_", " ").capitalize()] = value
    rows["Mask"] = "given" if record.settings.mask else "none"
    rows["Contour network"] = record.settings.contour_weights_sha256 or "shipped"
    if series.scheme is not Scheme.NONE:
        rows["Scheme"] = f"{series.scheme.facts.title} ({series.scheme_from})"
        rows["Times from"] = series.times_from
        rows["Polarity"] = "measured" if series.signed else "magnitude images"
        rows["Frames left out"] = ", ".join(map(str, fit.exclude)) or "none"
        if series.scheme.facts.look_locker:
            rows["Efficiency factor"] = f"{fit.efficiency_factor:g}"
        if not series.scheme.facts.inverted:
            rows["Fit parameters"] = str(fit.sasha_parameters)
    return rows | {"Software": f"t1moco {record.tool_version}"}


def citations(record: Record) -> list[str]:
    lines = [f"The software: t1moco (t1reg-classic) {record.tool_version}."]
    if record.motion.method in METHODS:
        lines.append(METHODS[record.motion.method].citation)
    if record.series.scheme is not Scheme.NONE:
        lines += [
            record.series.scheme.facts.citation,
            "The SD map: Kellman et al. 2013, doi:10.1186/1532-429X-15-56.",
            "The colours: Lipari (Crameri F, Scientific colour maps), as recommended in Fuderer M, "
            "et al. Color-map recommendation for MR relaxometry maps. "
            "Magn Reson Med 2025;93:490-506.",
        ]
    return list(filter(None, lines))
