"""Shipped and stored weights, and the devices that run them."""

from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="the networks need the learn extra")

import safetensors.torch
from motion_error import residual_mm

import t1reg_classic as t1
from t1reg_classic.registration import Settings
from t1reg_classic.registration.networks import NETWORKS, devices, inference, weights, weights_file
from t1reg_classic.registration.networks.design import Design
from t1reg_classic.simulate import simulate

STORED = Path(__file__).parents[1] / "stored"
SHIPPED = [(network, name) for network in NETWORKS for name in (None, "paper")]
FLAT = t1.Series.from_array(np.ones((8, 8, 2)), None, 2)
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


@pytest.fixture(scope="module")
def case():
    return simulate(3, breathing_mm=18, rotation_deg=70, off_centre_mm=(-35, 20))


@pytest.fixture
def register_with(case, tmp_path):
    def register(design, state):
        weights.write(tmp_path / "w", state, design, {})
        return t1.register(case.series, design.network, settings=Settings(weights=tmp_path / "w"))

    return register


@pytest.mark.parametrize(("network", "name"), SHIPPED)
def test_shipped_weights_are_small_and_far_better_than_untrained(
    network, name, case, register_with
):
    assert weights_file(network, name).stat().st_size < 5e6
    design = weights.load(network, name).design
    assert design.kind == (name or "hybrid")
    shipped = t1.register(case.series, network, settings=Settings(weights=name))
    untrained = register_with(design, weights.build(design).state_dict())
    limit_mm = {"unet": 2.0, "moconet": 0.75}[network] if name else 0.6
    assert residual_mm(shipped, case.truth) < min(
        limit_mm, 0.8 * residual_mm(untrained, case.truth)
    )


@pytest.mark.parametrize(("network", "name"), SHIPPED)
def test_with_weights_of_zero_only_a_hybrid_corrects(network, name, case, register_with):
    model = weights.load(network, name)
    motion = register_with(model.design, {key: 0 * x for key, x in model.state_dict().items()})
    if name == "paper":
        assert not motion.displacement_mm.any()
    else:
        assert residual_mm(motion, case.truth) < 1.5


def test_a_second_pass_takes_up_what_the_first_left(case, register_with):
    model = weights.load("unet", "paper")
    once, twice = (
        residual_mm(
            register_with(replace(model.design, passes=passes), model.state_dict()), case.truth
        )
        for passes in (1, 2)
    )
    assert twice < 0.8 * once


@pytest.mark.parametrize("count", [2, 3, 23])
@pytest.mark.parametrize("network", NETWORKS)
def test_a_published_network_takes_any_number_of_frames(network, count, case):
    image = case.series.frames[:96, 32:128, 0, 4]
    shifts = np.arange(count) % 2 * 3
    frames = np.stack([np.roll(image, shift, 0) for shift in shifts], -1)
    series = t1.Series.from_array(frames, None, 1.5)
    motion = t1.register(series, network, settings=Settings(weights="paper"))
    found_mm = np.median(motion.displacement_mm[24:-24, 24:-24, 0, :, 0], axis=(0, 1))
    np.testing.assert_allclose(found_mm, 1.5 * (shifts - shifts.mean()), atol=0.6)


@pytest.mark.parametrize("name", [None, "paper"])
def test_a_mouse_is_registered_as_a_human_would_be(name, case):
    mouse = t1.Series.from_array(case.series.frames[:, :, 0], None, 0.15)
    small, large = (
        t1.register(series, "moconet", settings=Settings(weights=name)).displacement_mm
        for series in (mouse, case.series)
    )
    # The two get different working grids, so each is held against the truth.
    true, heart = case.truth.motion.displacement_mm, case.truth.labels > 0
    assert np.abs(10 * small - true)[heart].mean() < 1.4 * np.abs(large - true)[heart].mean()


def test_plain_weights_of_format_1_give_the_field_that_they_gave():
    frames = np.random.default_rng(0).random((24, 20, 3)).cumsum(0) % 3
    settings = Settings(weights=STORED / "plain-run-1", device="cpu")
    motion = t1.register(t1.Series.from_array(frames, None, 3), "unet", settings=settings)
    expected_mm = [[2.702, -1.109], [-2.313, -1.003], [-0.389, 2.111]]
    np.testing.assert_allclose(motion.displacement_mm[10, 7, 0], expected_mm, atol=0.01)


def test_own_weights_named_paper_are_never_mistaken(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("paper").mkdir()
    assert weights_file("unet", "paper").name == "unet-paper.safetensors"
    Path("paper", "weights.safetensors").touch()
    assert weights_file("unet", "./paper") == Path("paper", "weights.safetensors")
    with pytest.raises(t1.InputError, match="names both"):
        weights_file("unet", "paper")


def test_unfit_weights_are_refused(tmp_path, monkeypatch):
    path, state = tmp_path / "w.safetensors", weights.build(Design()).state_dict()

    def refused(words):
        with pytest.raises(t1.InputError, match=words) as error:
            weights.load("unet", path)
        assert str(path) in str(error.value)

    refused("no such file")
    torch.save(state, path)
    refused("pickles are never loaded")
    path.write_bytes(weights_file("unet").read_bytes()[:-10])
    refused("damaged")
    path.write_bytes(weights_file("moconet").read_bytes())
    refused("weights for moconet")
    safetensors.torch.save_file(state, path)
    refused("not t1moco's")
    weights.write(path, state, Design.published("unet"), {})
    refused("disagree")
    weights.write(path, {name: x * np.nan for name, x in state.items()}, Design(), {})
    refused("not finite")
    weights.write(path, state, Design(), {"format_version": weights.FORMAT_VERSION + 1})
    refused("upgrade")


@pytest.fixture
def gpu(monkeypatch):
    """Pretends that a GPU is listed or not, and raises an error on first use."""

    def pretend(listed, error=None):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: listed)
        monkeypatch.setattr(devices, "_try_out", Mock(side_effect=error))

    devices.choose_device.cache_clear()
    yield pretend
    devices.choose_device.cache_clear()


def test_a_missing_gpu_is_named(gpu):
    gpu(listed=False)
    with pytest.raises(t1.InputError, match="no CUDA device"):
        t1.register(FLAT, "unet", settings=Settings(device="cuda"))


def test_an_unusable_gpu_gives_way_to_the_cpu_unless_it_was_asked_for(gpu, caplog):
    gpu(listed=True, error=RuntimeError("CUDA error: no kernel image is available\nHints"))
    for _ in range(2):
        assert np.isfinite(t1.register(FLAT, "unet").displacement_mm).all()
    assert caplog.text.count("no kernel image is available. Running on the CPU") == 1
    with pytest.raises(t1.InputError, match="cannot be used: CUDA error: no kernel image"):
        t1.register(FLAT, "unet", settings=Settings(device="cuda"))


@pytest.mark.parametrize(
    "error",
    [torch.OutOfMemoryError("CUDA out of memory."), RuntimeError("CUBLAS_STATUS_ALLOC_FAILED")],
)
def test_a_full_gpu_is_named(error, monkeypatch):
    monkeypatch.setattr(inference, "predict", Mock(side_effect=error))
    with pytest.raises(t1.RegistrationError, match="GPU is out of memory; use `device="):
        t1.register(FLAT, "unet")


@needs_cuda
@pytest.mark.parametrize(("network", "name"), SHIPPED)
def test_cuda_agrees_with_the_cpu(network, name, case):
    cpu, cuda = (
        t1.register(case.series, network, settings=Settings(weights=name, device=device))
        for device in ("cpu", "cuda")
    )
    np.testing.assert_allclose(cuda.displacement_mm, cpu.displacement_mm, atol=0.1)
