// Shapes shared by the kernels. Images are row-major, with x along a row.
#pragma once

#include <algorithm>
#include <cstddef>

namespace t1moco {

// A stack of `count` images.
struct Shape {
  int count, height, width;
  std::ptrdiff_t pixels() const { return std::ptrdiff_t{height} * width; }
  std::ptrdiff_t size() const { return count * pixels(); }
};

// Millimetres per pixel.
struct Spacing {
  float x, y;
};

// std::min and std::max return references, which keeps loops from vectorising.
template <class T>
T lesser(T a, T b) {
  return a < b ? a : b;
}

// Also maps NaN to 0, so that the result is always safe as an index.
inline float clamp_position(float position, int size) {
  return lesser(position > 0 ? position : 0.0f, static_cast<float>(size - 1));
}

// The four pixels around a position and their weights; the edge pixels extend outwards.
struct Bilinear {
  int first, right, down;
  float fx, fy;

  Bilinear(float x, float y, Shape shape) {
    x = clamp_position(x, shape.width);
    y = clamp_position(y, shape.height);
    const int column = static_cast<int>(x), row = static_cast<int>(y);
    fx = x - column;
    fy = y - row;
    first = row * shape.width + column;
    right = fx > 0 ? 1 : 0;
    down = fy > 0 ? shape.width : 0;
  }

  float operator()(const float* image) const {
    const float* p = image + first;
    const float top = p[0] + fx * (p[right] - p[0]);
    const float bottom = p[down] + fx * (p[down + right] - p[down]);
    return top + fy * (bottom - top);
  }
};

// The cubic B-spline's weights for the four knots around a position, `t` past the second.
inline void cubic_weights(float t, float* weights, int stride) {
  const float s = 1 - t;
  weights[0] = s * s * s * (1.0f / 6);
  weights[stride] = 2.0f / 3 + t * t * (0.5f * t - 1);
  weights[2 * stride] = 2.0f / 3 + s * s * (0.5f * s - 1);
  weights[3 * stride] = t * t * t * (1.0f / 6);
}

}  // namespace t1moco
