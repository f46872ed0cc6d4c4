import numpy as np


def residual_mm(motion, truth):
    """In the wall, the mean distance of each frame's true position from the frames' mean."""
    seen = truth.forward.then(motion).displacement_mm[truth.labels == 2]
    return float(np.linalg.norm(seen - seen.mean(axis=1, keepdims=True), axis=-1).mean())
