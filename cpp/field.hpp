// Dense displacement fields: (2, count, height, width) in mm, x first.
#pragma once

#include "image.hpp"

namespace t1moco {

// out(p) = image(p + u(p)), by cubic B-spline or bilinear interpolation. A sample that is not
// finite makes its neighbours NaN. Beyond the image the result is NaN, or the edge with `extend`.
void resample(const float* images, const float* field, Shape shape, Spacing spacing, bool cubic,
              bool extend, float* out);

// out[k] = gain images[order[k]]
void take(const float* images, Shape shape, const int* order, float gain, float* out);

// The field v with v(p) + u(p + v(p)) = 0.
void invert(const float* field, Shape shape, Spacing spacing, float* out);

// det(I + grad u), by central differences, one-sided at the edges.
void jacobian(const float* field, Shape shape, Spacing spacing, float* out);

}  // namespace t1moco
