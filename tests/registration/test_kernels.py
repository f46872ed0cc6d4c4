"""Each kernel against a plain NumPy statement of its equation, on every code path."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, ndimage

from t1reg_classic import _kernels
from t1reg_classic.registration.grid import Grid
from t1reg_classic.registration.momind.consistency import curve_bases

RING = [(x, y) for y in (-1, 0, 1) for x in (-1, 0, 1) if x or y]
FAR = [(5, 0), (-4, 2), (0, -3), (1, 5), (-5, -5), (2, 2), (3, -1), (0, 1)]
TIMES_MS = np.array([100, 180, 1100, 1180, 2100, 3100.0])


@pytest.fixture(params=[(True, 1), (True, 3), (False, 2)], ids=["simd-1", "simd-3", "portable-2"])
def any_path(request):
    before = _kernels.thread_count()
    _kernels.allow_avx2(request.param[0])
    _kernels.set_thread_count(request.param[1])
    yield
    _kernels.allow_avx2(True)
    _kernels.set_thread_count(before)


def smooth(shape, sigma=2.0, seed=0, axes=(-2, -1)):
    noise = ndimage.gaussian_filter(
        np.random.default_rng(seed).normal(size=shape), sigma, axes=axes
    )
    return (noise / noise.std()).astype(np.float32)


def close(actual, expected, share=1e-3):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=share * np.abs(expected).max())


def warp(images, field, order=1):
    """Images (n, Y, X) at p + u(p), with u (2, n, Y, X) in pixels, and how far inside that is."""
    at = np.indices(images.shape[1:])[:, None] + field[::-1]
    moved = [
        ndimage.map_coordinates(image.astype(float), at[:, k], order=order, mode="nearest")
        for k, image in enumerate(images)
    ]
    last = np.array(images.shape[1:])[:, None, None, None] - 1
    inside = np.minimum(at, last - at).min(axis=0).clip(0, 1)
    return np.array(moved), inside * np.pad(np.ones(np.array(images.shape[1:]) - 2), 1)


def blocks(values, cell):
    height, width = values.shape[-2:]
    rows = np.add.reduceat(values, range(0, height, cell), axis=-2)
    return np.add.reduceat(rows, range(0, width, cell), axis=-1)


def some_field(frames, shape=(26, 37), size=1.0, span=9):
    grid = Grid.over(shape, (1, 1), 1, span)
    control = size * smooth(grid.zero(frames).shape, 1, seed=3)
    return grid, control, grid.dense(control, shape)


@pytest.mark.usefixtures("any_path")
@pytest.mark.parametrize("modified", [True, False])
@pytest.mark.parametrize("offsets", [RING, FAR])
def test_descriptor(modified, offsets):
    image = smooth((19, 27), 1) + 3
    padded, inner = np.pad(image.astype(float), 9, "edge"), np.s_[9:-9, 9:-9]
    patch = np.outer(*[np.array([1, 4, 6, 4, 1]) / 16] * 2)

    def distance(x, y):
        return ndimage.correlate((padded - np.roll(padded, (-y, -x), (0, 1))) ** 2, patch)[inner]

    if modified:
        variance = ndimage.generic_filter(ndimage.uniform_filter(padded, 3), np.var, 3)[inner]
    else:
        variance = np.mean([distance(*r) for r in [(1, 0), (-1, 0), (0, 1), (0, -1)]], axis=0)
    e = 0.05 * variance.mean()
    expected = np.stack([np.exp(-0.2 * (distance(*r) + e) / (variance + e)) for r in offsets], -1)
    close(_kernels.describe(image[None], offsets, modified, 0.2, 0.05)[0], expected, 1e-4)


@given(st.tuples(*[st.integers(1, 40)] * 4), st.integers(1, 12))
def test_separable_is_two_matrix_products(sizes, reach):
    rng = np.random.default_rng(sizes)
    images = rng.normal(size=(3, *sizes[:2])).astype(np.float32)
    along_y, along_x = (
        np.tril(np.triu(rng.normal(size=(rows, columns))), reach - 1)
        for rows, columns in zip(sizes[2:], sizes[:2], strict=True)
    )
    product = _kernels.separable(images, _kernels.Banded(along_y), _kernels.Banded(along_x))
    close(product, along_y @ images @ along_x.T, 1e-5)


def test_the_spline_is_cubic_and_survives_a_finer_grid():
    grid, control, field = some_field(2)
    at = np.meshgrid(
        *(1 + (np.arange(n) + 0.5) * s / n for n, s in zip(grid.pixels, grid.spans, strict=True)),
        indexing="ij",
    )
    close(field[1, 0], ndimage.map_coordinates(control[1, 0], at, prefilter=False), 1e-5)
    finer = Grid.over(grid.pixels, (1, 1), 1, 4)
    close(finer.dense(finer.adopt(control), grid.pixels), field, 5e-3)


def test_gathering_is_the_adjoint_of_evaluating():
    grid, control, _ = some_field(2, (28, 36))
    at_cells = grid.dense(control, (7, 9))
    values = smooth(at_cells.shape, seed=5)
    gathered = grid.gather(values, None)
    assert np.vdot(gathered, control) == pytest.approx(np.vdot(values, at_cells), rel=1e-4)


@pytest.mark.usefixtures("any_path")
@pytest.mark.parametrize("order", [1, 3])
def test_resampling(order):
    field, images = some_field(3)[2], smooth((3, 26, 37), 1)
    spacing = np.array([1.5, 2], np.float32)
    in_mm = field * spacing[:, None, None, None]
    expected, inside = warp(images, field, order)
    moved = _kernels.resample(images, in_mm, tuple(spacing), order == 3, False)
    close(moved[inside > 0], expected[inside > 0], 1e-4)


@pytest.mark.usefixtures("any_path")
def test_jacobian():
    field = some_field(2, size=3)[2]
    along_y, along_x = np.gradient(field, 2.0, 1.5, axis=(2, 3))
    expected = (1 + along_x[0]) * (1 + along_y[1]) - along_y[0] * along_x[1]
    close(_kernels.jacobian(field, (1.5, 2.0)), expected, 1e-5)


@pytest.mark.usefixtures("any_path")
@pytest.mark.parametrize("fixed", [False, True])
def test_similarity(fixed):
    grid, control, field = some_field(3)
    descriptors = smooth((3, 26, 37, 8), axes=(1, 2))
    target = smooth((26, 37, 8), seed=1, axes=(0, 1)) if fixed else None
    d, inside = np.array([warp(descriptors[..., c], field) for c in range(8)]).swapaxes(0, 1)
    t = np.moveaxis(target, -1, 0)[:, None] if fixed else (d.sum(axis=1, keepdims=True) - d) / 2
    r, (gy, gx) = d - t, np.gradient((d + t) / 2, axis=(2, 3))
    w = inside / (np.abs(r) + 0.1)
    terms = (w * np.array([gx * gx, gx * gy, gy * gy, gx * r, gy * r])).mean(axis=1)
    actual = _kernels.linearise_similarity(descriptors, *grid.spline(control), target, 0.1)
    close(actual, blocks(terms, 4))


def slopes(energy, control, direction, step=0.02):
    return (energy(control + step * direction) - energy(control - step * direction)) / (2 * step)


def blobs(shape=(64, 72)):
    """Smooth images that vanish towards the edges, where the kernels stop counting."""
    window = np.outer(*(np.hanning(size) ** 2 for size in shape)).astype(np.float32)
    return smooth((8, *shape), 4) * window


def test_similarity_gradient_by_finite_differences():
    grid, control, _ = some_field(2, (64, 72), size=0.3, span=24)
    target = np.moveaxis(blobs(), 0, -1)
    descriptors = np.stack([target, target])

    def energy(points):
        field = grid.dense(points, grid.pixels)
        r = np.abs([warp(descriptors[..., c], field, 3)[0] - target[..., c] for c in range(8)])
        return (r - 0.5 * np.log1p(r / 0.5)).sum() / 8

    cells = _kernels.linearise_similarity(descriptors, *grid.spline(control), target, 0.5)
    gradient = grid.gather(cells, None)[3:]
    assert np.vdot(gradient, control) == pytest.approx(slopes(energy, control, control), rel=0.1)


def window_products(s):
    """C for each cell: (rows, columns, n, n)."""
    sums = blocks(s[:, None] * s, 4) / 16
    taps = np.array([0.6, 1, 0.6]) / 2.2
    sums = ndimage.correlate1d(sums, taps, axis=2, mode="nearest")
    return ndimage.correlate1d(sums, taps, axis=3, mode="constant").transpose(2, 3, 0, 1)


def per_pixel(cells, shape):
    return cells.repeat(4, -2).repeat(4, -1)[..., : shape[0], : shape[1]]


def model_residuals(s):
    """Signs and residuals of the best curve, with the null beside the smallest sample."""
    n, bases = len(s), curve_bases(tuple(TIMES_MS)).astype(float)
    frames, samples = np.arange(n)[:, None], s.reshape(n, -1)
    signs = np.array([np.where(frames < samples.argmin(axis=0) + k, -1, 1) for k in (0, 1)])
    signed = signs * samples
    explained = (bases[:, 0] @ signed) ** 2 + signed.sum(axis=1, keepdims=True) ** 2 / n
    which, curve = np.divmod(explained.reshape(-1, samples.shape[1]).argmax(axis=0), len(bases))
    sign = np.where(which, signs[1], signs[0])
    centred = sign * samples - (sign * samples).mean(axis=0)
    fitted = np.einsum("pjk,pjl,lp->kp", bases[curve], bases[curve], centred)
    return sign.reshape(s.shape), (centred - fitted).reshape(s.shape)


@pytest.mark.usefixtures("any_path")
@pytest.mark.parametrize("with_model", [False, True])
def test_consistency(with_model):
    n, shape = 6, (26, 37)
    grid, control, field = some_field(n)
    curves = 1 - 2 * np.exp(-TIMES_MS[:, None, None] / (700 * 1.5 ** smooth(shape)))
    frames = np.abs(curves + 0.05 * smooth((n, *shape), 1, seed=2)).astype(np.float32)
    warped, inside = warp(frames, field)
    inside = inside.min(axis=0)
    s, g = warped * inside, np.concatenate(np.gradient(warped, axis=(2, 1))) * inside
    c = window_products(s)
    floor = 0.003 + 1e-4 * np.trace(c, axis1=2, axis2=3) / n
    m = np.linalg.inv(c + floor[..., None, None] * np.eye(n)).transpose(2, 3, 0, 1)
    m = per_pixel(m, shape)
    pull = np.einsum("klyx,lyx->kyx", m, s)
    if with_model:
        whole = [(0, 0), (0, 2), (0, 3)]  # the kernel's cells run past the image
        sign, r = (np.pad(part, whole) for part in model_residuals(s))

        def mean(values):
            return per_pixel(blocks(values, 4) / 16, r.shape[1:])

        r = r - mean(r)
        variance = (r**2).sum(axis=0) / (n - 3)
        w = 0.5 / (mean(variance) + 0.5 * variance + 1e-4)
        pull += (w * sign * r)[:, :26, :37]
        m += 0.3 * np.eye(n)[:, :, None, None] * mean(w)[:26, :37]
    i, j = np.tril_indices(2 * n)
    bases = curve_bases(tuple(TIMES_MS)) if with_model else None
    actual = _kernels.linearise_consistency(
        frames, *grid.spline(control), bases, (0.003, 0.5, 1e-4)
    )
    close(actual[: 2 * n, :, :10], blocks(g * np.tile(pull, (2, 1, 1)), 4), 3e-3)
    close(actual[2 * n :, :, :10], blocks(g[i] * g[j] * m[i % n, j % n], 4), 3e-3)
    assert not actual[:, :, 10:].any()


def test_rank_gradient_by_finite_differences():
    grid, control, _ = some_field(3, (64, 72), size=0.3, span=24)
    frames = blobs()[0] * np.array([1, -0.5, 2], np.float32)[:, None, None]

    def energy(points):
        c = window_products(warp(frames, grid.dense(points, grid.pixels), 3)[0])
        return 16 / 2 * np.linalg.slogdet(c + 0.05 * np.eye(3))[1].sum()

    cells = _kernels.linearise_consistency(frames, *grid.spline(control), None, (0.05, 0, 0))
    gradient = grid.gather(cells, None)[:6]
    assert np.vdot(gradient, control) == pytest.approx(slopes(energy, control, control), rel=0.15)


@pytest.mark.usefixtures("any_path")
def test_newton_step_solves_its_system():
    rng, n, rows, columns = np.random.default_rng(0), 3, 4, 5
    control, gradient = rng.normal(size=(2, 2, n, rows, columns))
    root = rng.normal(size=(rows * columns, 2 * n, 2 * n))
    coupled = root @ root.mT
    separate = np.stack([2 + rng.random(control.shape[1:]), control[0] / 4, 3 + 0 * control[0]])
    mixing = np.cov(rng.normal(size=(n, 10)))

    def path(size):
        return np.diff(np.eye(size), axis=0).T @ np.diff(np.eye(size), axis=0)

    laplacian = np.kron(path(rows), np.eye(columns)) + np.kron(np.eye(rows), path(columns))
    space = 0.1 * np.eye(rows * columns) + 0.7 * laplacian + 0.2 * laplacian @ laplacian
    penalty = np.kron(np.kron(np.eye(2), mixing), space)
    xx, xy, yy = (np.diag(part.ravel()) for part in separate)
    data = np.einsum("pij,pq->ipjq", coupled, np.eye(rows * columns)).reshape(penalty.shape)
    data += np.block([[xx, xy], [xy, yy]])
    free = linalg.null_space(np.kron(np.kron(np.eye(2), np.ones(n)), np.eye(rows * columns)))
    slope = gradient.ravel() + penalty @ control.ravel()
    step = free @ np.linalg.solve(free.T @ (data + penalty) @ free, -free.T @ slope)

    lower = coupled[:, *np.tril_indices(2 * n)].T.reshape(-1, rows, columns)
    actual = _kernels.newton_step(control, gradient, separate, lower, mixing, (0.1, 0.7, 0.2), 60)
    close(actual - control, step.reshape(control.shape))


@pytest.mark.usefixtures("any_path")
def test_mean_products_and_take():
    rows = smooth((4, 203))
    close(_kernels.mean_products(rows), rows @ rows.T / 203, 1e-5)
    close(_kernels.take(rows[:, None], [2, 0, 3, 1], 3), 3 * rows[[2, 0, 3, 1], None], 1e-6)


def test_wrong_shapes_are_refused_before_a_kernel_runs():
    grid, control, field = some_field(3)
    with pytest.raises(ValueError, match=r"images has shape \(3, 5, 5\)"):
        _kernels.resample(np.zeros((3, 5, 5)), field, (1, 1), False, False)
    with pytest.raises(ValueError, match="descriptors has shape"):
        _kernels.linearise_similarity(np.zeros((2, 26, 37, 8)), *grid.spline(control), None, 1)
    grid, control, field = some_field(17)
    with pytest.raises(ValueError, match="too many frames"):
        _kernels.linearise_consistency(field[0], *grid.spline(control), None, (1, 0, 0))
