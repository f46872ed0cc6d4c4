// One Gauss-Newton step on the control points.
#pragma once

#include "image.hpp"

namespace t1moco {

constexpr int kMostSolvedFrames = 256;

// The penalties' curvature is P = mixing (x) (size + stretch L + bending L L), where L is the
// grid's graph Laplacian and `mixing`, count x count, acts across frames.
struct Penalty {
  const float* mixing;
  float size, stretch, bending;
};

// The data's curvature H at each control point; either part may be null.
struct Curvature {
  const float* separate;  // (3, count, rows, columns): xx, xy and yy of each frame
  const float* coupled;   // (count (2 count + 1), rows, columns): the lower triangle, row by row
};

// out = control + step, where conjugate gradients solve (H + P) step = -(gradient + P control).
// All three are (2, count, rows, columns). The step sums to zero over the frames.
void newton_step(const float* control, const float* gradient, Shape grid, Curvature curvature,
                 Penalty penalty, int iterations, float* out);

// out = rows rows^T / length, for (count, length) rows. BLAS would wake a second pool of threads,
// which then spins against ours.
void mean_products(const float* rows, int count, std::size_t length, float* out);

}  // namespace t1moco
