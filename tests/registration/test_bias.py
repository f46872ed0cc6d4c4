"""The filter that tells contrast bias from motion, on fields whose parts are known."""

import numpy as np
import pytest
from scipy import ndimage

from t1reg_classic.registration.grid import Grid
from t1reg_classic.registration.momind.bias import without_contrast_bias

GRID = Grid.over((64, 64), (4, 4), 4, 13)
EARLY = np.array([1, 1, 0, 0, 0, 0, 0, 0])
DRIFT = np.array([-4, 3, -3, 4, -2, 2, 0, 1])


def smooth(seed):
    noise = np.random.default_rng(seed).normal(size=GRID.zero(1).shape)
    field = ndimage.gaussian_filter(noise, 1.5, axes=(2, 3))
    return field / field.std()


def over_frames(depths, field):
    return ((depths - depths.mean())[:, None, None] * field).astype(np.float32)


def error_mm(motion, bias):
    first, second = np.random.default_rng(0).random((2, 64, 64), np.float32) + 1
    frames = np.where(EARLY[:, None, None], first, second)
    return np.abs(without_contrast_bias(motion + bias, GRID, frames) - motion).mean()


@pytest.mark.parametrize("depths", [0 * DRIFT, DRIFT], ids=["still", "drift"])
def test_bias_is_removed_and_breathing_kept(depths):
    bias = over_frames(EARLY, 0.2 + 0.5 * smooth(1))
    assert error_mm(over_frames(depths, 1 + 0.3 * smooth(2)), bias) < 0.2 * np.abs(bias).mean()


def test_a_breath_that_follows_the_contrast_is_kept():
    assert error_mm(over_frames(3 * EARLY, 1 + 0.3 * smooth(2)), 0) < 0.05


def test_single_beats_are_kept():
    beats = sum(over_frames(frame, smooth(seed)) for seed, frame in enumerate(np.eye(8)))
    assert error_mm(beats, 0) < 0.15 * np.abs(beats).mean()
