"""What is asked for: the options, and the input as it was read."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .. import fitting, registration
from ..contours import Heart
from ..errors import InputError
from ..fit_options import FitOptions
from ..heart.finding import open_network
from ..io import Found
from ..io.formats.masks import read_masks
from ..io.results import CORRECTED, Result, is_result, open_result
from ..io.results.record import RunSettings, array_digest
from ..io.results.staging import digest
from ..registration.methods import DEFAULT, deciding_settings
from ..scheme import Scheme
from ..series import Series


@dataclass(frozen=True)
class Options:
    """Everything but the input that decides a result.

    Attributes:
        method: A key of `registration.METHODS`, or None to fit with no registration.
        reference: The frame that the others move to, instead of their mean position.
        mask: A label image that focuses the registration and the quality checks.
        fit: In a refit, the options that it does not name stay as they were.
        dicom: Whether a DICOM source also gives derived DICOM series.
        report: Whether to write report.html.
        contour_weights: What training on your own contours wrote, instead of the shipped network.
    """

    method: str | None = DEFAULT
    settings: registration.Settings = field(default_factory=registration.Settings)
    reference: int | None = None
    mask: Path | None = None
    fit: FitOptions = field(default_factory=FitOptions)
    dicom: bool = False
    report: bool = True
    contour_weights: Path | None = None


@dataclass(frozen=True, eq=False)
class Job:
    """A series with its options. `earlier` is the result that a refit starts from."""

    series: Series
    options: Options
    mask: NDArray[Any] | None
    earlier: Result | None
    found: Found | None

    @classmethod
    def load(cls, source: Found | Series, options: Options) -> Self:
        found = source if isinstance(source, Found) else None
        earlier = None if options.method else earlier_result(source)
        if earlier:
            series = _as_before(source, earlier)
            options = replace(options, fit=options.fit.over(earlier.meta.fit))
        else:
            series = source.load() if isinstance(source, Found) else source
        if series.name.startswith(".") or Path(series.name).name != series.name or not series.name:
            raise InputError(f"{series.name!r} cannot name a result; use a plain folder name")
        if series.scheme is not Scheme.NONE or options.method is None:
            fitting.check(series, options.fit)
        return cls(series, options, read_mask(options.mask, series), earlier, found)

    @property
    def kept_hearts(self) -> tuple[Heart | None, ...] | None:
        """A refit keeps the contours, unless it is given a network for them."""
        return (
            self.earlier.meta.heart if self.earlier and not self.options.contour_weights else None
        )

    @cached_property
    def settings(self) -> RunSettings:
        options, kept = (
            self.options,
            self.earlier.meta if self.kept_hearts and self.earlier else None,
        )
        return RunSettings(
            method=options.method,
            reference=options.reference,
            mask=self.mask is not None,
            fit=options.fit,
            dicom=options.dicom,
            report=options.report,
            registration=deciding_settings(options.method, options.settings),
            mask_sha256=None if self.mask is None else array_digest(self.mask),
            contour_weights_sha256=kept.settings.contour_weights_sha256
            if kept
            else weights_digest(options.contour_weights),
        )

    @cached_property
    def input_digest(self) -> str:
        """Where the files lie is no part of it."""
        series = self.series
        facts = f"{series.frames.shape} {series.scheme} {series.signed}".encode()
        arrays = series.frames, series.geometry.affine, series.times_ms, series.repetition_ms
        return array_digest(*arrays, prefix=facts)


def earlier_result(source: Found | Series) -> Result | None:
    """The result whose corrected frames `source` is, if it is one."""
    for file in source.source.files[:1]:
        if file.name == CORRECTED and is_result(file.parent):
            return open_result(file.parent)
    return None


def read_mask(file: Path | None, series: Series) -> NDArray[np.bool_] | None:
    """One with a label map for each frame marks all that any of them does."""
    return read_masks(file, series.geometry, series.n_frames).max(axis=3) > 0 if file else None


def weights_digest(weights: Path | str | None) -> str | None:
    if weights is not None:
        open_network(weights)  # refuses other files before any work is done
    return None if weights is None else digest(Path(weights))


def _as_before(source: Found | Series, earlier: Result) -> Series:
    """A refit keeps the result's name, and where its times and scheme came from if they stay."""
    before = earlier.corrected
    if isinstance(source, Found) and source.problem:
        raise InputError(source.problem)
    origin = before.source
    if source.scheme != before.scheme:
        origin = replace(origin, scheme_from=source.source.scheme_from)
    if not np.array_equal(np.asarray(source.times_ms), np.asarray(before.times_ms)):
        origin = replace(origin, times_from=source.source.times_from, notes=source.source.notes)
    series = source if isinstance(source, Series) else before
    return replace(
        series, times_ms=source.times_ms, scheme=source.scheme, name=earlier.name, source=origin
    )
