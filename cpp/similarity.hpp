// The L1 dissimilarity of warped descriptors, linearised for a Gauss-Newton step.
#pragma once

#include "spline.hpp"

namespace t1moco {

// Let d be a frame's warped descriptor, t its target, r = d - t, and g the central gradient of
// (d + t) / 2. The loss |r| - softness log(1 + |r| / softness) has the weight
// w = 1 / (|r| + softness). For each cell, `out` gets the sum over
// pixels and mean over channels of w gx gx, w gx gy, w gy gy, w gx r and w gy r: (5, count, rows,
// columns).
//
// `descriptors` is (count, height, width, 8). `target` is (height, width, 8), or null for the mean
// of the other frames. The outermost pixels, and samples from beyond them, count for nothing.
void linearise_similarity(const float* descriptors, const Spline& spline, const float* target,
                          float softness, float* out);

}  // namespace t1moco
