// How far warped frames are from a still series, linearised for a Gauss-Newton step.
#pragma once

#include "cells.hpp"

namespace t1moco {

struct ConsistencySettings {
  float rank_floor, curve_weight, curve_floor;
};

// Let s be a pixel's n warped samples, and g their 2 n central gradients, first along x.
//
// Rank: C is the mean of s s^T over 3 x 3 cells, and M = (C + e I)^-1, where e is `rank_floor` plus
// 1e-4 of C's mean diagonal. The energy is half the sum of log det(C + e I), and its gradient in a
// pixel's samples is f = M s.
//
// Curves, unless `bases` is null (see curves.hpp; n >= 4): r is the residual from the pixel's
// recovery curve, less the cell's mean residual. It adds w r to f, with the samples' signs undone,
// and a share of the cell's mean w to M's diagonal. w is `curve_weight` over a sum of the cell's
// and the pixel's variance of r, and `curve_floor`.
//
// For each of `cells_over(shape)`, `out` gets the sums of g_i f_i, then of g_i g_j M_ij for j <= i:
// (2 n + n (2 n + 1), rows, columns). A pixel counts only if it lies inside every source frame.
void linearise_consistency(const float* frames, const Spline& spline, const float* bases, int bins,
                           ConsistencySettings settings, float* out);

}  // namespace t1moco
