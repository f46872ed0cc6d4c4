// Synthetic frames: the recovery curve that is nearest to each pixel's samples.
#pragma once

#include "cells.hpp"

namespace t1moco {

// Restores each pixel's polarity, and subtracts the curve that fits it best. The n frames are in
// order of time. `bases` is (bins, 2, n): a curve and its change, orthonormal and of mean zero.
inline void curve_residuals(const Patch* values, int n, const float* bases, int bins, Patch* signs,
                            Patch* residuals) {
  for (int p = 0; p < kPixels; ++p) {
    Lanes least = values[0][p], null = {};
    for (int k = 1; k < n; ++k) {
      const auto lower = values[k][p] < least;
      least = lower ? values[k][p] : least;
      null = lower ? Lanes{} + float(k) : null;
    }
    // Samples before the smallest are negative. The smallest may have either sign.
    Lanes others[kMostFrames], smallest[kMostFrames], total = {};
    for (int k = 0; k < n; ++k) {
      const Lanes v = values[k][p];
      smallest[k] = null == float(k) ? v : 0;
      others[k] = null > float(k) ? -v : v - smallest[k];
      total += others[k];
    }
    const Lanes level_up = (total + least) * (total + least) / float(n);
    const Lanes level_down = (total - least) * (total - least) / float(n);
    Lanes best = Lanes{} - 1, choice = {}, sign = {};
    for (int bin = 0; bin < bins; ++bin) {
      const float* curve = bases + bin * 2 * n;
      Lanes a = {}, b = {};
      for (int k = 0; k < n; ++k) a += curve[k] * others[k], b += curve[k] * smallest[k];
      const Lanes up = level_up + (a + b) * (a + b), down = level_down + (a - b) * (a - b);
      const Lanes explained = up >= down ? up : down;
      const auto better = explained > best;
      best = better ? explained : best;
      choice = better ? Lanes{} + float(bin) : choice;
      sign = better ? up - down : sign;
    }
    sign = sign >= 0 ? Lanes{} + 1 : Lanes{} - 1;
    const float* chosen[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) chosen[lane] = bases + int(choice[lane]) * 2 * n;
    const Lanes mean = (total + sign * least) / float(n);
    for (int k = 0; k < n; ++k) {
      residuals[k][p] = others[k] + sign * smallest[k] - mean;
      signs[k][p] = null == float(k) ? sign : null > float(k) ? Lanes{} - 1 : Lanes{} + 1;
    }
    for (int i = 0; i < 2 * n; i += n) {
      Lanes q[kMostFrames], weight = {};
      for (int k = 0; k < n; ++k) {
        const auto of = [&](int lane) { return chosen[lane][i + k]; };
        q[k] = Lanes{of(0), of(1), of(2), of(3), of(4), of(5), of(6), of(7)};
        weight += q[k] * residuals[k][p];
      }
      for (int k = 0; k < n; ++k) residuals[k][p] -= weight * q[k];
    }
  }
}

// Removes each cell's mean residual, and gives each pixel's variance of the rest. A residual that a
// whole cell shares, such as incomplete recovery, is not motion.
inline void local_variances(Patch* residuals, int n, Patch& out) {
  std::fill_n(out, kPixels, Lanes{});
  for (int k = 0; k < n; ++k) {
    Lanes level = {};
    for (int p = 0; p < kPixels; ++p) level += residuals[k][p];
    for (int p = 0; p < kPixels; ++p) {
      residuals[k][p] -= level * (1.0f / kPixels);
      out[p] += residuals[k][p] * residuals[k][p];
    }
  }
  for (int p = 0; p < kPixels; ++p) out[p] *= 1.0f / (n - 3);
}

}  // namespace t1moco
