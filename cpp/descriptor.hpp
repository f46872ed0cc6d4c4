// The mo-MIND (Yue 2025) and MIND (Heinrich 2012) descriptors.
#pragma once

#include "image.hpp"

namespace t1moco {

struct Offset {
  int x, y;
};

struct DescriptorSettings {
  bool modified;      // mo-MIND's V rather than MIND's
  float scale;        // of D / V
  float noise_floor;  // e, as a share of V's mean over the image
};

// out(p, c) = exp(-scale (D(p, c) + e) / (V(p) + e)), as (count, height, width, 8).
// D is the mean of (I(q) - I(q + offsets[c]))^2 around p, with the 5 x 5 binomial weights.
// V is the variance over p's 3 x 3 neighbourhood of the 3 x 3 patch means (mo-MIND), or the mean
// of D over the four nearest neighbours (MIND). The image's edge pixels extend outwards.
void describe(const float* images, Shape shape, const Offset offsets[8],
              DescriptorSettings settings, float* out);

}  // namespace t1moco
