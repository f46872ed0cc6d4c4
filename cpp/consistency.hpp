// How far warped frames are from a still series, linearised for a Gauss-Newton step.
#pragma once

#include "cells.hpp"

namespace t1moco {

struct ConsistencySettings {
  float floor, relative_floor;
  float model_weight, model_floor, slack;
};

// Let s be a pixel's n warped samples, and g their 2 n central gradients, first along x.
//
// Rank: C is the mean of s s^T over 3 x 3 cells, and M = (C + e I)^-1, where e is `floor` plus
// `relative_floor` times C's mean diagonal. The energy is half the sum of log det(C + e I), and
// each pixel pulls with f = M s.
//
// Model, unless `bases` is null (see curves.hpp; n >= 4): r is the residual from the pixel's
// recovery curve, less the cell's mean residual. It adds w r to f, with the samples' signs undone,
// and a share of the cell's mean w to M's diagonal. w is `model_weight` over a sum of the cell's
// and the pixel's variance of r, `slack` times the cell's mean |g|^2 per frame, and `model_floor`.
//
// For each of `cells_over(shape)`, `out` gets the sums of g_i f_i, then of g_i g_j M_ij for j <= i:
// (2 n + n (2 n + 1), rows, columns). A pixel counts only if it lies inside every source frame.
void linearise_consistency(const float* frames, const Spline& spline, const float* bases, int bins,
                           ConsistencySettings settings, float* out);

}  // namespace t1moco
