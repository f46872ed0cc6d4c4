"""Training, weights files and devices."""

from dataclasses import replace

import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="the networks need the learn extra")

import safetensors.torch

import t1reg_classic as t1
from t1reg_classic.registration import Settings
from t1reg_classic.registration.networks import NETWORKS, weights, weights_file
from t1reg_classic.registration.networks import hybrids as networks
from t1reg_classic.registration.networks.design import Design
from t1reg_classic.simulate import simulate
from t1reg_classic.training.motion import examples, runs
from t1reg_classic.training.motion import loop as training
from t1reg_classic.training.motion.recipe import LOSSES, Recipe

TINY = Recipe(steps=2, batch_frames=4, crop=32, validate_every=2)
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


@pytest.fixture(scope="module")
def pool():
    cases = [simulate(seed, shape=(80, 80), spacing_mm=2, breathing_mm=8) for seed in range(5)]
    return [
        examples.Example.of_slice(series, 0, truth.motion, (40, 40), series.name)
        for series, truth in cases
    ]


@pytest.fixture(autouse=True)
def no_curves(monkeypatch):
    monkeypatch.setattr(runs, "_draw_curves", lambda path, history: path.touch())


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
@pytest.mark.parametrize("network", NETWORKS)
def test_a_short_run_lowers_the_loss_and_the_true_error(network, device, pool, tmp_path):
    recipe = Recipe(steps=40, batch_frames=8, crop=48, validation_share=0.4)
    model = networks.build(Design(network))
    first, last = training.train(model, pool, recipe, tmp_path, device=device)
    assert last.validation_loss < first.validation_loss
    assert last.error_mm < 0.9 * first.error_mm


@pytest.mark.parametrize(
    "changes", [{"loss": loss, "template": "pca"} for loss in LOSSES] + [{"precision": "mixed"}]
)
def test_every_loss_moves_the_plain_network(changes, pool, tmp_path):
    model = networks.build(Design(plain=True))
    first, last = training.train(
        model, pool, replace(TINY, learning_rate=0.05, **changes), tmp_path
    )
    assert last.error_mm != first.error_mm


def test_the_unet_learns_without_labels(pool, tmp_path):
    unlabelled = [replace(example, field_mm=None) for example in pool]
    one, other = (
        training.train(networks.build(Design()), source, TINY, tmp_path, device="cpu")[-1]
        for source in (pool, unlabelled)
    )
    assert replace(one, error_mm=None) == other


def test_a_resumed_run_equals_an_unbroken_one(pool, tmp_path):
    def run(name, source=pool, steps=6, seed=0, **options):
        model, recipe = networks.build(Design("moconet")), replace(TINY, steps=steps, seed=seed)
        training.train(model, source, recipe, tmp_path / name, device="cpu", **options)
        return [(tmp_path / name / file).read_bytes() for file in runs.FILES]

    def interrupt(steps, done=iter(range(9))):  # noqa: B008
        if next(done) == 3:
            raise KeyboardInterrupt

    with pytest.raises(t1.InputError, match="no checkpoint"):
        run("broken", resume=True)
    with pytest.raises(KeyboardInterrupt):
        run("broken", progress=interrupt)
    with pytest.raises(t1.InputError, match="seed was 0, not 1"):
        run("broken", seed=1, resume=True)
    with pytest.raises(t1.InputError, match="other examples"):
        run("broken", pool[1:], resume=True)
    assert run("broken", resume=True) == run("whole")
    with pytest.raises(t1.InputError, match="a checkpoint"):
        weights.load("moconet", tmp_path / "whole" / runs.CHECKPOINT)


def test_a_run_that_gets_worse_stops_and_keeps_the_best(pool, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "learning_rate", lambda step, recipe: -3e-3)  # uphill
    recipe = replace(TINY, steps=100, patience=2, crop=64)
    history = training.train(weights.load("moconet"), pool, recipe, tmp_path)
    assert [row.step for row in history] == [0, 2, 4]
    kept, shipped = (weights.load("moconet", own).state_dict() for own in (tmp_path, None))
    assert all(torch.equal(kept[name], shipped[name]) for name in shipped)


@pytest.mark.parametrize("network", NETWORKS)
def test_shipped_weights_are_small_and_accurate(network):
    from motion_error import residual_mm

    assert weights_file(network).stat().st_size < 5e6
    series, truth = simulate(3, breathing_mm=18, rotation_deg=70, off_centre_mm=(-35, 20))
    assert residual_mm(t1.register(series, network), truth) < 1.0


def test_unfit_weights_are_refused(tmp_path, monkeypatch):
    path, state = tmp_path / "w.safetensors", networks.build(Design()).state_dict()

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
    weights.write(path, state, Design(plain=True), {})
    refused("disagree")
    weights.write(path, {name: x * np.nan for name, x in state.items()}, Design(), {})
    refused("not finite")
    weights.write(path, state, Design(), {"format_version": weights.FORMAT_VERSION + 1})
    refused("upgrade")


def test_a_missing_gpu_is_named(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    series = t1.Series.from_array(np.ones((8, 8, 2)), None, 2)
    with pytest.raises(t1.InputError, match="no CUDA device"):
        t1.register(series, "unet", settings=Settings(device="cuda"))


@needs_cuda
@pytest.mark.parametrize("network", NETWORKS)
def test_cuda_agrees_with_the_cpu(network):
    series = simulate(3, breathing_mm=15).series
    cpu, cuda = (t1.register(series, network, settings=Settings(device=d)) for d in ("cpu", "cuda"))
    np.testing.assert_allclose(cuda.displacement_mm, cpu.displacement_mm, atol=0.1)
