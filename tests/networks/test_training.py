"""The training loop."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

torch = pytest.importorskip("torch", reason="the networks need the learn extra")


import t1reg_classic as t1
from t1reg_classic.registration.networks import NETWORKS, weights
from t1reg_classic.registration.networks.design import Design
from t1reg_classic.simulate import simulate
from t1reg_classic.training.motion import examples, runs
from t1reg_classic.training.motion import loop as training
from t1reg_classic.training.motion.launch import train_network
from t1reg_classic.training.motion.recipe import LOSSES, Recipe

TINY = Recipe(steps=2, batch_frames=4, crop=32, validate_every=2)
NARROW = {"encoder": (8,) * 4, "decoder": (8,) * 4}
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
    model = weights.build(Design(network))
    first, last = training.train(model, pool, recipe, tmp_path, device=device)
    assert last.validation_loss < first.validation_loss
    assert last.error_mm < 0.9 * first.error_mm


@pytest.mark.parametrize(
    "changes", [{"loss": loss, "template": "pca"} for loss in LOSSES] + [{"precision": "mixed"}]
)
def test_every_loss_moves_the_plain_network(changes, pool, tmp_path):
    model = weights.build(Design.published("unet", **NARROW))
    first, last = training.train(
        model, pool, replace(TINY, learning_rate=0.02, **changes), tmp_path
    )
    assert last.error_mm != first.error_mm


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
@pytest.mark.parametrize("network", NETWORKS)
def test_a_published_network_relearns_its_last_layers(network, device, pool, tmp_path):
    """From scratch it takes thousands of steps. With those layers at zero it corrects nothing."""
    model = weights.load(network, "paper")
    for name, parameter in model.named_parameters():
        parameter.data *= "head" not in name
    size = {"batch_frames": 8, "crop": 32, "validation_share": 0.4}
    recipe = Recipe.published(network, steps=80, **size)
    first, last = training.train(model, pool, recipe, tmp_path, device=device)
    assert last.error_mm < 0.9 * first.error_mm


@pytest.mark.parametrize("design", [Design(), Design.published("unet", **NARROW)])
def test_the_unet_learns_without_labels(design, pool, tmp_path):
    recipe = replace(TINY, template="before")
    unlabelled = [replace(example, field_mm=None) for example in pool]
    one, other = (
        training.train(weights.build(design), source, recipe, tmp_path, device="cpu")[-1]
        for source in (pool, unlabelled)
    )
    assert other.error_mm is None
    assert one.training_loss == pytest.approx(other.training_loss)
    assert one.validation_loss == pytest.approx(other.validation_loss)


@pytest.mark.parametrize(
    ("design", "optimiser"),
    [(Design("moconet"), "adam"), (Design.published("moconet", **NARROW), "muon")],
)
def test_a_resumed_run_equals_an_unbroken_one(design, optimiser, pool, tmp_path):
    def run(name, source=pool, steps=6, seed=0, **options):
        model, recipe = (
            weights.build(design),
            replace(TINY, steps=steps, seed=seed, optimiser=optimiser),
        )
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


def test_a_plain_run_of_format_1_resumes(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).parents[1] / "stored" / "plain-run-1", tmp_path / "run")
    # That run's subjects came from an older simulator.
    stored = runs.checkpoint(tmp_path / "run")[1]["examples"]
    monkeypatch.setattr(training, "_summary", lambda examples: stored)
    choices = {"encoder": (2,) * 4, "decoder": (2,) * 4, "batch_frames": 4, "crop": 32}
    train_network(out=tmp_path / "run", simulate=2, plain=True, resume=True, steps=4, **choices)
    header = runs.checkpoint(tmp_path / "run")[1]
    assert [row["step"] for row in header["history"]] == [0, 2, 4]
    assert header["design"]["kind"] == "unmatched"
