"""How near the hottest kernel runs to one core's limits of arithmetic and of memory."""

import timeit

import numpy as np

import t1reg_classic as t1
from t1reg_classic import _kernels
from t1reg_classic.registration.grid import Grid
from t1reg_classic.registration.momind.consistency import consistency_term, curve_bases
from t1reg_classic.registration.momind.constants import FINE
from t1reg_classic.registration.problem import Problem
from t1reg_classic.simulate import simulate


def best(function):
    return min(timeit.repeat(function, number=1, repeat=40))


def operations_per_pixel(n, bins):
    """Counted from cpp/, with a fused multiply-add as two. Shuffles and selects count nothing."""
    pairs, unknowns = n * (n + 1) / 2, 2 * n
    warp = n * (16 + 14 + 10)
    rank = 2 * pairs + 2 * n * n + (2 * n * pairs + 14 * pairs) / _kernels.CELL**2
    model = bins * (4 * n + 8) + 24 * n
    normal_equations = 6 * n + 2 * unknowns + unknowns * (unknowns + 1)
    return warp + rank + model + normal_equations


def main():
    t1.set_threads(1)
    series = simulate(11, shape=(256, 256), spacing_mm=1.2, pattern="3(3)3(3)5").series
    order = series.times_ms[0].argsort()
    problem = Problem(series.frames[:, :, 0, order].T / 300, series.geometry.spacing_mm)
    grid = Grid.over(problem.frames.shape, problem.spacing_mm, FINE.pixel_mm, FINE.span_mm)
    n = series.n_frames
    images, times_ms = grid.shrink(problem.frames), series.times_ms[0, order]
    term, control = consistency_term(images, grid, None, times_ms), grid.zero(n) + 0.3
    seconds = best(lambda: term(control))

    pixels = images[0].size
    flops = pixels * operations_per_pixel(n, len(curve_bases(tuple(times_ms)))) / seconds
    # The frames are read; the warped frames, products and results are written and read again.
    floats = 3 * n + 2 * (n * (n + 1) / 2 + n * (2 * n + 3)) / _kernels.CELL**2
    traffic = 4 * pixels * floats / seconds

    matrix, block = np.ones((1024, 1024), np.float32), np.ones(2**26, np.float32)
    other, copy = matrix.copy(), block.copy()
    peak_flops = 2 * 1024**3 / best(lambda: matrix @ other)
    peak_traffic = 2 * block.nbytes / best(lambda: np.copyto(copy, block))
    print(f"The consistency term, {_kernels.instruction_set()}: {1e3 * seconds:.1f} ms a step")
    print(f"{flops / 1e9:.0f} GFLOP/s, {flops / peak_flops:.0%} of a matrix product's")
    print(f"{traffic / 1e9:.1f} GB/s, {traffic / peak_traffic:.0%} of a large copy's")


if __name__ == "__main__":
    main()
