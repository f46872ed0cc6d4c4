"""Comparing methods over the same series."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

# By method, then series, then measure.
Figures = Mapping[str, Mapping[str, Mapping[str, float]]]


@dataclass(frozen=True)
class Difference:
    """One measure between two methods, paired by series.

    Attributes:
        median_difference: The second less the first.
        p: Of the two-sided Wilcoxon signed-rank test, not adjusted for the number of tests.
        mean_difference, ci_low, ci_high: The mean of the differences, with its 95% interval.
    """

    measure: str
    first: str
    second: str
    pairs: int
    median_difference: float
    p: float
    mean_difference: float
    ci_low: float | None
    ci_high: float | None


@dataclass(frozen=True)
class Summary:
    """One method's measure over the series. One series has no SD, and no 95% interval."""

    method: str
    measure: str
    series: int
    sd: float | None
    mean: float
    ci_low: float | None
    ci_high: float | None


def measure_names(figures: Figures) -> list[str]:
    rows = (row for series in figures.values() for row in series.values())
    return list(dict.fromkeys(name for row in rows for name in row))


def values_of(figures: Figures, method: str, measure: str) -> dict[str, float]:
    """By series, for those that have the measure."""
    values = {name: row.get(measure, np.nan) for name, row in figures[method].items()}
    return {name: value for name, value in values.items() if np.isfinite(value)}


def compare(figures: Figures) -> list[Difference]:
    """Each measure for each pair of methods, wherever two or more series have it in both."""
    differences = []
    for methods in combinations(figures, 2):
        for measure in measure_names(figures):
            first, second = (values_of(figures, method, measure) for method in methods)
            gaps = np.array([second[name] - first[name] for name in first if name in second])
            if gaps.size > 1:
                median = float(np.median(gaps))
                figure = gaps.size, median, _p(gaps), *_mean_and_interval(gaps)
                differences.append(Difference(measure, methods[0], methods[1], *figure))
    return differences


def summarise(figures: Figures) -> list[Summary]:
    summaries = []
    for measure, method in product(measure_names(figures), figures):
        if (values := np.array(list(values_of(figures, method, measure).values()))).size:
            sd = float(values.std(ddof=1)) if values.size > 1 else None
            summaries.append(Summary(method, measure, values.size, sd, *_mean_and_interval(values)))
    return summaries


def _mean_and_interval(values: np.ndarray) -> tuple[float, float | None, float | None]:
    """By Student's t."""
    from scipy.special import stdtrit

    mean, count = float(values.mean()), values.size
    if count < 2:
        return mean, None, None
    reach = float(stdtrit(count - 1, 0.975) * values.std(ddof=1) / np.sqrt(count))
    return mean, mean - reach, mean + reach


def _p(gaps: np.ndarray) -> float:
    from scipy.stats import wilcoxon

    unequal = gaps[gaps != 0]
    return float(wilcoxon(unequal).pvalue) if unequal.size > 1 else 1.0
