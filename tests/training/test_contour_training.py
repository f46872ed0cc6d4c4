from dataclasses import replace

import numpy as np
import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("onnx")

import t1reg_classic as t1
from t1reg_classic import decisions
from t1reg_classic.contours import Heart
from t1reg_classic.heart.finding import SHIPPED, find_hearts, open_network
from t1reg_classic.io.formats import nifti
from t1reg_classic.simulate import simulate
from t1reg_classic.training.contours import examples, network, sunnybrook
from t1reg_classic.training.contours.batches import Bank, loss_terms
from t1reg_classic.training.contours.tuning import fine_tune, labelled_slices

SMALL = {"shape": (96, 96), "spacing_mm": 2.0, "breathing_mm": 0, "contraction": 0}


@pytest.fixture
def labelled():
    series, truth = simulate(1, **SMALL)
    labels = (truth.labels + 3 * truth.right_ventricle)[:, :, 0].astype(np.uint8)
    frames, times_ms = series.frames[:, :, 0], series.times_ms[0]
    return examples.Labelled(frames, times_ms, (2.0, 2.0), labels, truth.insertions, 0.5)


@pytest.fixture
def result(tmp_path):
    series = simulate(1, **SMALL).series
    return t1.process(series, tmp_path / "results", t1.Options(report=False)).result


def losses(one):
    torch.manual_seed(0)
    bank = Bank(1, torch.device("cpu"))
    bank.add([one.example(0)])
    batch = bank.draw(4)
    with torch.no_grad():
        return loss_terms(network.load(SHIPPED).eval().logits(batch.frames), batch).numpy()


def test_the_file_runs_as_the_network_that_wrote_it(tmp_path):
    model = network.load(SHIPPED).to(memory_format=torch.channels_last)
    network.save(model, tmp_path / "again.onnx", "a copy")
    frames = np.random.default_rng(0).random((1, 8, 48, 64), np.float32)
    wanted = model(torch.tensor(frames)).detach().numpy()
    for file in (SHIPPED, tmp_path / "again.onnx"):
        np.testing.assert_allclose(
            open_network(file).run(None, {"frames": frames})[0], wanted, atol=2e-3
        )


def test_each_loss_notices_its_own_wrong_label(labelled):
    right = losses(labelled)
    wrong = {
        0: replace(labelled, labels=np.roll(labelled.labels, 3, axis=0)),
        1: replace(labelled, insertions=95 - labelled.insertions),
        2: replace(labelled, insertions=labelled.insertions[::-1]),
        3: replace(labelled, position=1.0),
    }
    for term, one in wrong.items():
        assert losses(one)[term] > 2 * right[term]


def test_what_nobody_drew_is_not_taught(labelled):
    cavity_only = np.where(labelled.labels == 1, 1, examples.OUTSIDE_CAVITY)
    partial = losses(replace(labelled, labels=cavity_only, insertions=None, position=np.nan))
    assert 0 < partial[0] < losses(labelled)[0]
    assert not partial[1:].any()


def test_a_network_completes_the_experts_labels_and_never_alters_them(tmp_path, labelled):
    image = (labelled.frames[..., 4] / labelled.frames.max() * 255).astype(np.uint8)
    cavity = (labelled.labels == 1).astype(np.uint8)
    names = ["A-IM-0001-0020", "A-IM-0001-0040"]
    np.savez(
        tmp_path / "a.npz",
        image=[image] * 2,
        label=[cavity, cavity.T[::-1] * np.tri(96, dtype="u1")],
        name=names,
    )
    (slices,) = sunnybrook.read_subjects(tmp_path / "a.npz").values()
    agreed, disputed = sunnybrook.model_labelled(slices, SHIPPED)
    np.testing.assert_array_equal(agreed.labels == 1, cavity)
    assert examples.dice(agreed.labels == 2, labelled.labels == 2) > 0.85
    assert disputed is slices[1]
    courses = [sunnybrook.repainted(agreed, seed).channels.std(axis=0).mean() for seed in range(3)]
    assert max(courses) > 0.05


def test_fine_tuning_follows_a_readers_thinner_wall(result, tmp_path):
    (heart,) = result.hearts
    inner, outer = np.array(heart.endocardium), np.array(heart.epicardium)
    drawn = replace(heart, endocardium=tuple(map(tuple, ((inner + outer) / 2).tolist())))
    decisions.decide(result, decisions.Contours(drawn))
    tuned = fine_tune(
        result.folder.parent, tmp_path / "tuned", steps=12, learning_rate=1e-3, device="cpu"
    )
    (after,) = find_hearts(result.corrected, weights=tuned.weights)
    before, after, wanted = (Heart.labels(one, (96, 96)) == 2 for one in (heart, after, drawn))
    assert examples.dice(after, wanted) > examples.dice(before, wanted) + 0.05
    with pytest.raises(t1.InputError, match="overwrite"):
        fine_tune(result.folder, tmp_path / "tuned")


def test_only_checked_contours_and_well_formed_masks_are_labels(result, tmp_path):
    with pytest.raises(t1.InputError, match="no result in it has labels"):
        labelled_slices(result.folder, None)
    mask, file = result.labels() % 3, tmp_path / f"{result.name}.nii.gz"
    nifti.write(file, mask, result.geometry)
    ((one,),) = labelled_slices(result.folder, tmp_path)
    assert set(np.unique(one.labels)) == {1, 2, examples.OUTSIDE_WALL}
    nifti.write(file, (3 - mask) % 3, result.geometry)
    with pytest.raises(t1.InputError, match="closed wall"):
        labelled_slices(result.folder, tmp_path)
    decisions.decide(result, decisions.Accept())
    assert labelled_slices(result.folder, None)[0][0].insertions is not None
    decisions.decide(result, decisions.Reject("blurred"))
    with pytest.raises(t1.InputError, match="no result in it has labels"):
        labelled_slices(result.folder, tmp_path.parent)
