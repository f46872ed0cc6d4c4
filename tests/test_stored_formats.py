"""What users have stored must keep its meaning. The files in stored/ are never made again."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import t1reg_classic as t1
from t1reg_classic.registration import Settings

STORED = Path(__file__).with_name("stored")
VOXEL = (10, 7, 0)


def test_a_result_of_format_1_opens_whole():
    result = t1.open_result(STORED / "result-1")
    assert result.is_whole()
    assert result.record["quality"]["verdict"] == "pass"
    assert result.geometry.spacing_mm == (5, 5)
    assert result.corrected.times_ms[0, :3].tolist() == [127, 1086, 1999]
    assert result.corrected.frames[VOXEL][2] == pytest.approx(139.86478)
    assert result.motion.displacement_mm[VOXEL][2] == pytest.approx([-1.4850972, -0.17305383])
    assert result.maps.t1_ms[VOXEL] == pytest.approx(1811.5542)
    assert np.nanmedian(np.abs(t1.fit(result.corrected).t1_ms / result.maps.t1_ms - 1)) < 1e-3


def test_a_result_of_format_2_opens_whole():
    result, voxel = t1.open_result(STORED / "result-2"), (12, 9, 0)
    assert result.is_unchanged() and result.wrote(result.folder / "result.json")
    assert result.corrected.frames[voxel][2] == pytest.approx(175.89453)
    assert result.motion.displacement_mm[voxel][2] == pytest.approx([-1.6, 0.08])
    assert (result.maps.t1_ms[voxel], result.scanner_t1_ms[voxel]) == (1404.625, 1177)
    assert result.hearts[0].rv_anterior == (9.02, 7.82)
    assert (result.labels() == 2).sum() == 110
    segment = result.meta.quality.slices[0].segments[0]
    assert (segment.segment, segment.verdict, segment.uncertainty_ms) == (7, "pass", 49.1)


@pytest.mark.parametrize(
    ("network", "expected_mm"), [("unet", [1.579, 0.867]), ("moconet", [1.953, 0.289])]
)
def test_weights_of_format_1_give_the_field_that_they_gave(network, expected_mm):
    pytest.importorskip("torch", reason="the networks need the learn extra")
    series = t1.open_result(STORED / "result-1").corrected
    frames = np.nan_to_num(series.frames)  # as 0.1.0 did, where gaps are now filled
    frames[..., 1::2] = np.roll(frames[..., 1::2], 1, axis=0)
    settings = Settings(weights=STORED / f"{network}-1.safetensors", device="cpu")
    motion = t1.register(replace(series, frames=frames), network, settings=settings)
    assert motion.displacement_mm[VOXEL][1] == pytest.approx(expected_mm, abs=0.02)
