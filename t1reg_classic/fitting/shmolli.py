"""ShMOLLI's conditional fit (Piechnik 2010; US patent publication US20120078084A1).

The second and third inversions follow after one resting beat, so their samples hold only where T1
is short enough to have recovered by then.
"""

from dataclasses import replace

import numpy as np

from ..maps import Status
from ..signal_model import recovery
from .curves import Curves, Samples, fit_curves

_FIRST_TRAIN = [0, 3, 4, 5, 6]
# Ours: below this share of a beat, T1 is short enough for all seven samples to tell their signs.
_RECOVERED = 0.45


@np.errstate(all="ignore")  # failed fits may hold anything
def fit_shmolli(samples: Samples) -> Curves:
    """Each pixel's fit of five, six or seven samples, as docs/fitting.md states the rules."""
    beat_ms = float(samples.times_ms[6] - samples.times_ms[0]) / 4
    five = _fit_frames(samples, _FIRST_TRAIN, first_negative=True)
    six, seven = (_fit_frames(samples, _FIRST_TRAIN + later) for later in ([1], [1, 2]))
    if not samples.signed:
        # Six magnitudes of a short T1 fit either sign near the null; the seventh decides.
        curve = recovery(samples.times_ms[samples.kept, None], seven.a, seven.b, seven.t1_star_ms)
        restored = replace(samples, values=np.copysign(samples.values, curve), signed=True)
        decided = _fit_frames(restored, [*_FIRST_TRAIN, 1])._replace(
            rival_gap_ms=seven.rival_gap_ms, rival_cost=seven.rival_cost
        )
        recovered = (seven.status == Status.OK) & (seven.t1_ms < _RECOVERED * beat_ms)
        six = six.replaced(recovered, decided)
    has_five, has_six, has_seven = (fit.status == Status.OK for fit in (five, six, seven))

    short = ~has_five | ~has_six | (five.t1_ms <= beat_ms) | (six.t1_ms <= 0.4 * beat_ms)
    six_gains = six.error * six.t1_ms < five.error * beat_ms
    chosen = five.replaced(short & has_six & six_gains, six)
    failed = chosen.status != Status.OK
    seven_gains = seven.error * seven.t1_ms < 0.4 * six.error * beat_ms
    chosen = chosen.replaced(
        short & has_seven & seven_gains & (failed | (chosen.t1_ms < beat_ms)), seven
    )
    # Five samples a beat apart cannot resolve a very short T1, however small their error.
    chosen = chosen.replaced((chosen.status != Status.OK) & has_six & (six.t1_ms <= beat_ms), six)
    # A fit that won by its small residuals understates the noise, up to tenfold.
    rivals = np.fmax(five.noise * has_five, six.noise * has_six)
    noise = np.fmax(chosen.noise, short * rivals)
    # The other sign of a sample near the null gives another T1, and may be the true one.
    odds = np.exp((chosen.rival_cost - 1) * 3 * (chosen.error / noise) ** 2)
    doubt = np.nan_to_num(chosen.rival_gap_ms / (noise * np.sqrt(1 + odds)), posinf=0, neginf=0)
    return chosen._replace(noise=noise, sd_per_noise_ms=np.hypot(chosen.sd_per_noise_ms, doubt))


def _fit_frames(samples: Samples, frames: list[int], first_negative: bool = False) -> Curves:
    rows = np.isin(np.flatnonzero(samples.kept), frames)
    chosen = samples.values[rows]
    if samples.signed and first_negative:
        chosen[0] = np.copysign(chosen[0], chosen[0] - chosen[-1])
    return fit_curves(
        chosen,
        samples.times_ms[samples.kept][rows],
        least_negated=None if samples.signed else int(first_negative),
        look_locker=True,
        neighbours_t1_ms=samples.neighbours_t1_ms,
    )
