from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from t1reg_classic import InputError, Series, Status
from t1reg_classic.fitting import FitOptions, fit, schemes
from t1reg_classic.signal_model import recovery
from t1reg_classic.simulate import simulate

MOLLI = np.array([100, 1100, 2100, 3100, 4100, 180, 1180, 2180.0])
MOLLI_11 = np.array([100, 1100, 2100, 180, 1180, 2180, 260, 1260, 2260, 3260, 4260.0])
STONE = np.array([np.inf, 135, 1135, 2135, 3135, 4135, 350, 1350, 2350, 3350, 4350])
NOISY_STONE = np.array([np.inf, 190, 350, 1270, 2060, 2620, 3490, 4830, 5600, 6770, 10_000])
SASHA = np.array([np.inf, *np.linspace(120, 750, 10)])
SHMOLLI = np.array([100, 1100, 2100, 3100, 4100, 180, 260.0])
TIMES = {"molli": MOLLI, "ir": STONE, "sasha": SASHA, "shmolli": SHMOLLI}
MAPS = ("t1_ms", "t1_sd_ms", "t1_star_ms", "a", "b", "r_squared", "status")


def series_of(samples, times, scheme="molli", signed=False):
    return Series.from_array(np.atleast_2d(samples)[:, None], times, 1.0, scheme, signed=signed)


def signal(times, t1_star, ratio=1.9, noise=0.0, seed=0):
    clean = recovery(times, 1.0, ratio, np.reshape(t1_star, (-1, 1)))
    return clean + np.random.default_rng(seed).normal(0, noise, clean.shape)


def least_squared_error(magnitudes, times):
    """By trying every polarity with 4,000 values of T1*."""
    order = np.argsort(times)
    basis = np.exp(-times[order] / np.geomspace(30, 10_000, 4000)[:, None])
    basis -= basis.mean(axis=1, keepdims=True)
    basis /= np.linalg.norm(basis, axis=1, keepdims=True)
    errors = []
    for negated in range(len(times)):
        y = magnitudes[:, order] * np.where(np.arange(len(times)) < negated, -1, 1)
        y -= y.mean(axis=1, keepdims=True)
        errors.append((y**2).sum(axis=1) - ((y @ basis.T) ** 2).max(axis=1))
    return np.min(errors, axis=0)


@pytest.mark.parametrize("times", [MOLLI, MOLLI_11, STONE])
@pytest.mark.parametrize("noise", [0, 0.01, 0.05])
def test_finds_the_optimum_as_the_null_crosses_every_time(times, noise):
    nulls = np.outer(times[np.isfinite(times)], np.linspace(0.85, 1.15, 61))
    samples = np.abs(signal(times, nulls / np.log(1.9), noise=noise))
    maps = fit(series_of(samples, times, "ir"))
    valid = maps.status.ravel() == Status.OK
    fitted = recovery(times, *(m[:, 0].astype(float) for m in (maps.a, maps.b, maps.t1_star_ms)))
    error = ((np.abs(fitted) - samples) ** 2).sum(axis=1)
    assert valid.mean() > 0.9
    optimal = error <= 1.0001 * least_squared_error(samples, times) + 1e-9
    # With noise, the least error is now and then an impossible curve's.
    assert optimal[valid].mean() >= 1 - 3 * noise


def wild_share(maps, t1_ms):
    return 1 - (np.abs(maps.t1_ms / t1_ms - 1) < 0.5).mean()


def noisy_patch(t1_ms, noise):
    """Rician samples of an image of T1."""
    clean = recovery(NOISY_STONE, 1, 1.9, t1_ms[..., None])
    rng = np.random.default_rng(0)
    samples = np.hypot(clean + rng.normal(0, noise, clean.shape), rng.normal(0, noise, clean.shape))
    return Series.from_array(samples, NOISY_STONE, 1, "ir")


def test_noise_does_not_pass_for_a_curve_with_no_inversion():
    maps = fit(noisy_patch(np.full((60, 60), 1200.0), 0.16))
    assert (maps.b < 1.1 * maps.a).mean() < 0.002
    assert wild_share(maps, 1200) < 0.04


def test_neighbours_settle_a_polarity_that_physics_leaves_open(monkeypatch):
    samples = abs(signal(MOLLI, np.full(3600, 1700), noise=0.1)).reshape(60, 60, -1)
    series = Series.from_array(samples, MOLLI, 1, "ir")
    together = fit(series)
    turned = fit(Series.from_array(np.rot90(samples), MOLLI, 1, "ir"))
    np.testing.assert_array_equal(turned.t1_ms, np.rot90(together.t1_ms))
    monkeypatch.setattr(schemes, "contradicted", lambda *_: (np.arange(0), np.arange(0)))
    assert wild_share(together, 1700) < 0.05 < 0.1 < wild_share(fit(series), 1700)


@pytest.mark.parametrize("lesion_ms", [300, 700, 1800, 3000])
def test_a_lone_pixel_keeps_its_own_t1(lesion_ms):
    t1_ms = np.full((60, 60), 1200.0)
    t1_ms[2::4, 2::4] = lesion_ms
    found = fit(noisy_patch(t1_ms, 0.02)).t1_ms[2::4, 2::4]
    assert np.mean(found) == pytest.approx(lesion_ms, rel=0.03)
    assert np.percentile(np.abs(found / lesion_ms - 1), 95) < 0.2


@pytest.mark.parametrize("ratio", [0.8, 1.1, 3.5, 5])
def test_a_good_fit_is_not_clamped(ratio):
    maps = fit(series_of(abs(signal(MOLLI_11, np.full(500, 900), ratio, 0.005)), MOLLI_11))
    valid = maps.status == Status.OK
    if ratio > 1:
        assert np.median((maps.b / maps.a)[valid]) == pytest.approx(ratio, rel=0.005)
    else:  # no inversion, and so no Look-Locker T1, rather than a made-up one
        assert not valid.any()


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("exclude", [(), (1,)])
def test_a_repetition_time_that_follows_the_inversion_time(signed, exclude):
    times = np.array([800, 50, 100, 200, 400, 600.0])
    repetition = np.array([2460, 1000, 1000, 1000, 1260, 1860.0])
    t1_ms = np.geomspace(100, 1500, 50)[:, None]
    clean = 1 + np.exp(-repetition / t1_ms) - 1.95 * np.exp(-times / t1_ms)

    def fitted(samples):
        series = series_of(samples if signed else abs(samples), times, "ir", signed)
        return fit(replace(series, repetition_ms=repetition), exclude=exclude)

    maps = fitted(clean)
    np.testing.assert_allclose(maps.t1_ms[:, 0], t1_ms, rtol=1e-3)
    curves = recovery(times, maps.a[:, 0], maps.b[:, 0], maps.t1_ms[:, 0], repetition)
    np.testing.assert_allclose(curves, clean, atol=1e-3)
    noisy = fitted(clean[25] + np.random.default_rng(0).normal(0, 0.003, (2000, 6)))
    assert np.median(noisy.t1_sd_ms) == pytest.approx(noisy.t1_ms.std(), rel=0.15)


@pytest.mark.parametrize("noise", [0.005, 0.01, 0.025])
@pytest.mark.parametrize("t1_star", [143, 240, 270, 305, 340, 380])
def test_shmolli_sd_map_holds_where_early_signs_are_in_doubt(t1_star, noise):
    samples = np.abs(signal(SHMOLLI, np.full(2048, t1_star), 2.05, noise))
    maps = fit(series_of(samples, SHMOLLI, "shmolli"))
    assert 0.88 < np.median(maps.t1_sd_ms) / maps.t1_ms.std() < 1.3


@pytest.mark.parametrize(
    ("scheme", "ratio", "t1_per_t1_star", "options"),
    [
        ("molli", 2.2, 1.2, {}),
        ("molli", 2.2, 1.2 * 1.035, {"efficiency_factor": 1.035}),
        ("shmolli", 2.2, 1.2, {}),
        ("ir", 1.9, 1, {"efficiency_factor": 1.035}),
        ("sasha", 0.95, 1, {}),
        ("sasha", 1, 1, {"sasha_parameters": 2}),
    ],
)
@pytest.mark.parametrize("form", ["magnitude", "signed", "negated", "complex"])
def test_exact_samples_give_exact_maps(scheme, ratio, t1_per_t1_star, options, form):
    t1_star = np.geomspace(150, 3000, 200)
    clean = 500 * signal(TIMES[scheme], t1_star, ratio)
    forms = {"magnitude": abs(clean), "signed": clean, "negated": -clean, "complex": 1j * clean}
    maps = fit(series_of(forms[form], TIMES[scheme], scheme, form != "magnitude"), **options)
    a = -500 if form == "negated" else 500
    np.testing.assert_allclose(maps.t1_ms.ravel(), t1_per_t1_star * t1_star, rtol=1e-4)
    np.testing.assert_allclose(maps.t1_star_ms.ravel(), t1_star, rtol=1e-4)
    np.testing.assert_allclose(maps.a, a, rtol=1e-4)
    np.testing.assert_allclose(maps.b, ratio * a, rtol=1e-4)
    np.testing.assert_allclose(maps.r_squared, 1, rtol=1e-6)


@pytest.mark.parametrize(
    ("scheme", "times", "t1_star", "ratio", "options"),
    [
        ("molli", MOLLI, 900, 2.2, {}),
        ("molli", MOLLI, 450, 2.1, {}),
        ("molli", MOLLI_11, 1300, 2.2, {}),
        ("shmolli", SHMOLLI, 1100, 2.2, {}),
        ("shmolli", SHMOLLI, 700, 2.1, {}),
        ("shmolli", SHMOLLI, 420, 2.05, {}),
        ("ir", STONE, 1200, 1.9, {}),
        ("sasha", SASHA, 1200, 1, {}),
        ("sasha", SASHA, 1200, 1, {"sasha_parameters": 2}),
    ],
)
def test_sd_map_agrees_with_monte_carlo(scheme, times, t1_star, ratio, options):
    samples = np.abs(signal(times, np.full(2048, t1_star), ratio, noise=0.01))
    maps = fit(series_of(samples, times, scheme), **options)
    assert np.median(maps.t1_sd_ms) == pytest.approx(maps.t1_ms.std(), rel=0.1)


def test_shmolli_rules_undo_incomplete_recovery():
    series, truth = simulate(2, scheme="shmolli", breathing_mm=0, contraction=0, snr=200)
    blood = (truth.labels == 1) & (truth.tissues == 1)
    true_ms = np.median(truth.t1_ms[blood])
    assert np.median(fit(series).t1_ms[blood]) == pytest.approx(true_ms, rel=0.02)
    assert np.median(fit(replace(series, scheme="molli")).t1_ms[blood]) < 0.9 * true_ms


def test_shmolli_fits_a_t1_too_short_for_five_samples():
    maps = fit(series_of(abs(signal(SHMOLLI, np.full(500, 90), 2, 0.005)), SHMOLLI, "shmolli"))
    assert np.isfinite(maps.t1_ms).mean() > 0.95
    assert np.nanmedian(maps.t1_ms) == pytest.approx(90, rel=0.03)


@given(st.sampled_from(list(TIMES)), st.integers(0, 1000), st.sampled_from([1e-3, 1, 37.5, 1e7]))
def test_frame_order_and_scale_change_nothing(scheme, seed, scale):
    times, rng = TIMES[scheme], np.random.default_rng(seed)
    ratio = 1 if scheme == "sasha" else 1.9
    samples = np.abs(signal(times, rng.uniform(200, 2000, 300), ratio, 0.02, seed))
    order = rng.permutation(len(times))
    plain = fit(series_of(samples, times, scheme))
    other = fit(series_of(scale * samples[:, order], times[order], scheme))
    np.testing.assert_allclose(other.t1_ms, plain.t1_ms, rtol=1e-4)
    np.testing.assert_allclose(other.t1_sd_ms, plain.t1_sd_ms, rtol=1e-2, atol=0.01)
    np.testing.assert_allclose(other.a, scale * plain.a, rtol=1e-4)


def test_repeated_times_share_their_sign_in_any_order():
    times = np.array([100, 600, 600, 600, 1500, 3000.0])
    samples = np.abs(signal(times, np.linspace(850, 1000, 300), noise=0.03))
    maps = [fit(series_of(samples[:, ::way], times[::way], "ir")) for way in (1, -1)]
    np.testing.assert_allclose(maps[0].t1_ms, maps[1].t1_ms, rtol=1e-4)


def test_thread_count_changes_nothing(monkeypatch):
    series = simulate(1, shape=(131, 97)).series
    results = []
    for count in (1, 3):
        monkeypatch.setattr(schemes, "thread_count", lambda count=count: count)
        results.append(fit(series))
    for name in MAPS:
        np.testing.assert_array_equal(*(getattr(maps, name) for maps in results))


def test_each_slice_has_its_own_times():
    times = np.stack([MOLLI, 0.8 * MOLLI[::-1]])
    t1 = np.linspace(400, 1600, 12).reshape(3, 2, 2)
    maps = fit(Series.from_array(abs(recovery(times, 1, 2, t1[..., None])), times, 1.0, "molli"))
    np.testing.assert_allclose(maps.t1_ms, t1, rtol=1e-4)


@pytest.mark.parametrize(
    ("scheme", "frame"), [("molli", 0), ("molli", 4), ("shmolli", 4), ("shmolli", 5), ("ir", 0)]
)
@pytest.mark.parametrize("with_phase", [False, True])
def test_a_frame_left_out_has_no_say(scheme, frame, with_phase):
    clean = signal(TIMES[scheme], [300, 1200], 2)
    samples = clean * np.exp(2j) if with_phase else np.abs(clean)
    samples[:, frame] = [np.nan, 7]
    maps = fit(series_of(samples, TIMES[scheme], scheme), FitOptions(exclude=[frame]))
    np.testing.assert_allclose(maps.t1_ms.ravel(), [300, 1200], rtol=1e-4)


def test_a_bad_pixel_is_nan_with_its_reason():
    good = np.abs(signal(MOLLI, 1000)[0])
    pixels = [
        (good, Status.OK),
        (np.abs(signal(MOLLI, 1713)[0]) - 0.002, Status.OK),
        (np.r_[np.nan, good[1:]], Status.MISSING_SAMPLE),
        (np.r_[np.inf, good[1:]], Status.MISSING_SAMPLE),
        (np.r_[-good[0], good[1:]], Status.MISSING_SAMPLE),
        (0 * good, Status.NO_SIGNAL),
        (np.ones(8), Status.NO_RECOVERY),
        (1 + np.exp(-MOLLI / 800), Status.NO_RECOVERY),
        (np.abs(MOLLI - 1500) / 1000, Status.OUT_OF_RANGE),
    ]
    maps = fit(series_of([samples for samples, _ in pixels], MOLLI))
    assert maps.status.ravel().tolist() == [status for _, status in pixels]
    for name in MAPS[:-1]:
        assert (np.isnan(getattr(maps, name)) == (maps.status != Status.OK)).all()


@given(st.sampled_from(list(TIMES)), st.booleans(), st.integers(0, 1000))
def test_noise_gives_a_positive_t1_or_a_status(scheme, signed, seed):
    samples = np.random.default_rng(seed).integers(-3 * signed, 4, (500, len(TIMES[scheme])))
    maps = fit(series_of(samples, TIMES[scheme], scheme, signed))
    valid = maps.status == Status.OK
    assert ((maps.t1_ms[valid] > 0) & (maps.t1_sd_ms[valid] >= 0)).all()
    assert np.isnan(maps.t1_ms[~valid]).all()


@pytest.mark.parametrize(
    ("times", "scheme", "options", "cause"),
    [
        (None, "none", {}, "no times"),
        (MOLLI, "none", {}, "scheme is none"),
        (MOLLI[:3], "molli", {}, "at least 4 frames"),
        ([100, 100, 900, 900, 2000], "molli", {}, "4 different times"),
        (MOLLI / 1000, "molli", {}, "seconds"),
        ([0.1, 0.3, 1.1, 2.1, 30], "ir", {}, "seconds"),
        (SASHA / 1000, "sasha", {}, "seconds"),
        (MOLLI * 1000, "molli", {}, "too long"),
        ([700, 702, 705, 710], "molli", {}, "too close"),
        (MOLLI, "shmolli", {}, "7 frames"),
        (MOLLI[:7], "shmolli", {}, "5, 1 and 1"),
        (SHMOLLI, "shmolli", {"exclude": [0]}, "first frame"),
        (MOLLI, "molli", {"exclude": [8]}, "no frame 8"),
        (MOLLI, "molli", {"exclude": range(5)}, "fewer frames"),
        (MOLLI, "molli", {"efficiency_factor": 0.96}, "multiplies T1"),
        (SASHA, "sasha", {"sasha_parameters": 4}, "2 or 3"),
    ],
)
def test_refusals_name_the_cause(times, scheme, options, cause):
    with pytest.raises(InputError, match=cause):
        fit(series_of(np.ones(8 if times is None else len(times)), times, scheme), **options)


def test_mislabelled_series_are_refused():
    with pytest.raises(InputError, match="mark it as signed"):
        fit(series_of(signal(MOLLI, 1000), MOLLI))
    with pytest.raises(InputError, match="unsaturated"):
        fit(series_of(signal(SASHA, 1000, 1), np.r_[0, SASHA[1:]], "sasha"))
