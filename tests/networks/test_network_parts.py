"""The descriptor, losses, batches and networks."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

torch = pytest.importorskip("torch", reason="the networks need the learn extra")

from t1reg_classic import _kernels
from t1reg_classic.registration.networks import grids
from t1reg_classic.registration.networks import hybrids as networks
from t1reg_classic.registration.networks.descriptor import RING, describe
from t1reg_classic.registration.networks.design import Design
from t1reg_classic.training.motion import batches, examples, losses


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


@pytest.mark.parametrize(("heart", "knot"), [((0, 0), (0, 0)), ((0.6, -0.3), (2 / 3, -1 / 3))])
def test_predeformation_surrounds_the_knot_nearest_the_heart(heart, knot):
    points = grids.positions(torch.empty(0, 0, 56, 56))
    pixels = 224 * batches.predeformation(np.random.default_rng(0), points, heart, 200).abs()
    assert 12 < pixels.max() <= 20
    away = (points[0] - torch.tensor(knot).view(2, 1, 1)).abs().amax(0)
    assert not pixels[..., away > 1].any()
    assert pixels[..., away < 0.3].mean() > 3 * pixels[..., (away > 0.67) & (away < 1)].mean()


@given(seed=st.integers(0, 1000))
def test_a_batch_comes_with_the_field_that_aligns_it(seed):
    # Frames that show each pixel's own place: aligned, they must all be the same.
    place = grids.positions(torch.empty(0, 0, 160, 160)) * 160
    shifts = torch.tensor([[6.0, -2], [-4, -3], [-2, 5]]).view(3, 2, 1, 1)
    frames = 400 + (place - shifts)[:, seed % 2, None]
    example = examples.Example(frames, shifts.expand(3, 2, 80, 80), (0.05, -0.1), "one")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batches, "_vary", lambda rng, frames: frames)
        rng = np.random.default_rng(seed)
        batch = batches.draw_batch(rng, [example], 3, 64, predeform=True, breathe=True)
    field = grids.resize(batch.field_mm, (64, 64))
    aligned = grids.warp(batch.frames, field, grids.PIXEL_MM)[..., 16:-16, 16:-16]
    assert grids.centred(aligned, batch.n_frames).abs().mean() < 0.1
    assert batch.field_mm.mean(0).abs().max() < 1e-4
    planes = field.transpose(0, 1).contiguous().numpy()
    assert _kernels.jacobian(planes, (grids.PIXEL_MM,) * 2).min() > 0


@pytest.mark.parametrize("design", [Design(), Design(plain=True), Design("moconet")])
def test_series_in_one_batch_do_not_mix(design, example):
    model = networks.build(design)
    for parameter in model.parameters():
        parameter.data += 0.02
    frames = example.frames[:6, :, 32:96, 40:88]
    with torch.no_grad():
        together, alone = model(frames, 3), model(frames[3:], 3)
    assert [field.shape[2:] for field in together] == [(32, 24), (16, 12), (8, 6), (4, 3)]
    assert alone[0].abs().max() > 1e-3
    np.testing.assert_allclose(together[0][3:], alone[0], atol=2e-3, rtol=1e-3)


@given(subjects=st.lists(st.sampled_from("abcdef"), min_size=2), share=st.floats(0.001, 0.9))
def test_no_subject_is_on_both_sides_of_the_split(subjects, share):
    pool = [examples.Example(None, None, None, name) for name in [*subjects, "g"]]
    taught, held_out = examples.split(pool, share, 0)
    assert taught and held_out and len(taught) + len(held_out) == len(pool)
    assert not {e.subject for e in taught} & {e.subject for e in held_out}
