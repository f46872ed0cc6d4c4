"""The descriptor, losses, batches and networks."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

torch = pytest.importorskip("torch", reason="the networks need the learn extra")

from t1reg_classic import _kernels
from t1reg_classic.registration.networks import grids, weights
from t1reg_classic.registration.networks.descriptor import RING, describe
from t1reg_classic.registration.networks.design import Design
from t1reg_classic.training import muon
from t1reg_classic.training.motion import batches, examples, losses
from t1reg_classic.training.motion.recipe import LOSSES, Recipe

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def example():
    return examples.simulated(1)


@given(
    shape=st.tuples(st.integers(1, 3), st.integers(4, 30), st.integers(4, 30)),
    offsets=st.lists(st.tuples(st.integers(-5, 5), st.integers(-5, 5)), min_size=8, max_size=8),
    modified=st.booleans(),
    sharpness=st.floats(0.05, 1),
    guard=st.floats(0.01, 0.2),
    scale=st.sampled_from([0, 1e-3, 1, 4000]),
)
def test_the_descriptor_equals_the_kernel(shape, offsets, modified, sharpness, guard, scale):
    images = scale * np.random.default_rng(0).random(shape, np.float32).cumsum(axis=2)
    ours = describe(torch.tensor(images)[:, None], offsets, modified, sharpness, guard)
    theirs = _kernels.describe(images, offsets, modified, sharpness, guard)
    np.testing.assert_allclose(ours.permute(0, 2, 3, 1), theirs, atol=1e-4)


@pytest.mark.parametrize("modified", [True, False])
def test_the_descriptor_has_true_gradients(modified):
    images = torch.tensor(np.random.default_rng(0).random((1, 1, 5, 6)), requires_grad=True)
    assert torch.autograd.gradcheck(lambda x: describe(x, RING, modified), images, fast_mode=True)


@pytest.mark.parametrize("loss", [losses.lncc, losses.nmi])
def test_a_similarity_sees_a_shift_but_not_an_inversion(loss, example):
    image = grids.normalise(example.frames[:2]).clamp(max=1)
    assert loss(image, 1 - image) == pytest.approx(loss(image, image).item(), abs=0.01)
    assert loss(image, image.roll(2, 3)) > loss(image, image) + 0.1


def test_warp_follows_the_direction_of_motion():
    images = np.random.default_rng(0).random((2, 12, 20), np.float32)
    field = np.random.default_rng(1).normal(0, 3, (2, 2, 12, 20)).astype(np.float32)
    ours = grids.warp(torch.tensor(images)[:, None], torch.tensor(field).transpose(0, 1), 1.5)
    expected = _kernels.resample(images, field, (1.5, 1.5), False, True)
    np.testing.assert_allclose(ours[:, 0], expected, atol=1e-4)


def test_the_template_is_the_first_principal_component(example):
    pixels = example.frames.flatten(1).numpy()
    weights = np.linalg.svd(pixels - pixels.mean(axis=1, keepdims=True), False)[0][:, 0]
    expected = torch.tensor(np.abs(weights @ pixels)).view_as(example.frames[:1])
    template = grids.pca_template(example.frames, len(pixels))
    np.testing.assert_allclose(template[-1:], grids.normalise(expected), atol=1e-3)


def test_predeformation_moves_the_knots_around_the_heart():
    from_heart_mm = grids.positions(torch.empty(0, 0, 56, 56)) * 224
    field_mm = batches.predeformation(batches.Dice(CPU, 0), from_heart_mm[None], 200).abs()
    assert 12 < field_mm.max() / 360 * 448 <= 20
    knots = from_heart_mm[0].abs().amax(0) / 60
    assert not field_mm[..., knots > 3].any()
    assert field_mm[..., knots < 1].mean() > 3 * field_mm[..., (knots > 2) & (knots < 3)].mean()


@given(seed=st.integers(0, 1000))
def test_a_batch_comes_with_the_field_that_aligns_it(seed):
    # Frames that show each pixel's own place: aligned, they must all be the same.
    place = grids.positions(torch.empty(0, 0, 160, 160)) * 160
    shifts = torch.tensor([[6.0, -2], [-4, -3], [-2, 5]]).view(3, 2, 1, 1)
    frames = 170 + (place - shifts)[:, seed % 2, None]
    example = examples.Example(frames, shifts.expand(3, 2, 80, 80), (0.05, -0.1), "one")
    other = examples.Example(torch.ones(2, 1, 176, 32), torch.zeros(2, 2, 88, 16), None, "flat")
    bank, dice = batches.Bank([other, example], CPU), batches.Dice(CPU, seed)
    for batch in bank.draw(dice, 3, 3, 64, predeform=True, breathe=True):
        field = grids.resize(batch.field_mm, (64, 64))
        aligned = grids.warp(batch.clean, field, grids.PIXEL_MM)[..., 16:-16, 16:-16]
        assert grids.centred(aligned, batch.n_frames).abs().mean() < 0.1
        assert batch.field_mm.mean(0).abs().max() < 1e-4
        planes = field.transpose(0, 1).contiguous().numpy()
        assert _kernels.jacobian(planes, (grids.PIXEL_MM,) * 2).min() > 0


@pytest.mark.parametrize("loss", LOSSES)
def test_the_template_from_before_the_deformation_favours_undoing_it(loss):
    bank = batches.Bank([examples.simulated(0)], CPU)
    (batch,) = bank.draw(batches.Dice(CPU, 1), 1, 48, 48, predeform=True, breathe=True)
    recipe = Recipe.published("unet", loss=loss, smoothness=0)
    wrong, none, right = (
        losses.unsupervised([share * batch.field_mm], batch, recipe) for share in (-1, 0, 1)
    )
    assert right < none < wrong


@pytest.mark.parametrize("make", [Design, Design.published])
@pytest.mark.parametrize("network", ["unet", "moconet"])
def test_series_in_one_batch_do_not_mix(make, network, example):
    model, dice = weights.build(make(network)).eval(), batches.Dice(CPU, 0)
    for parameter in model.parameters():
        parameter.data += 0.01 * dice.normal(parameter.numel()).view_as(parameter)
    frames = example.frames[:6, :, 32:96, 40:88]
    with torch.no_grad():
        together, alone = model(frames, 3), model(frames[3:], 3)
    sides = [(32, 24), (16, 12), (8, 6), (4, 3)]
    one_scale = (network, model.design.kind) == ("unet", "paper")
    assert [field.shape[2:] for field in together] == sides[: 1 if one_scale else 4]
    assert alone[0].abs().max() > 1e-2
    np.testing.assert_allclose(together[0][3:], alone[0], atol=2e-3, rtol=1e-3)


@pytest.mark.parametrize("shape", [(8, 72), (30, 6)])
def test_muon_evens_out_a_step_and_keeps_its_directions(shape):
    matrix = torch.tensor(np.random.default_rng(0).normal(size=shape).cumsum(1)).float()
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    gains = left.T @ muon.orthogonalised(matrix) @ right.T / (0.2 * max(shape) ** 0.5)
    np.testing.assert_allclose(gains, np.eye(min(shape)), atol=0.35)


@given(subjects=st.lists(st.sampled_from("abcdef"), min_size=2), share=st.floats(0.001, 0.9))
def test_no_subject_is_on_both_sides_of_the_split(subjects, share):
    pool = [examples.Example(None, None, None, name) for name in [*subjects, "g"]]
    taught, held_out = examples.split(pool, share, 0)
    assert taught and held_out and len(taught) + len(held_out) == len(pool)
    assert not {e.subject for e in taught} & {e.subject for e in held_out}
