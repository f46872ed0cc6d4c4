// A B-spline displacement, evaluated a row at a time so that no dense field is ever stored.
#pragma once

#include <vector>

#include "banded.hpp"
#include "scratch.hpp"

namespace t1moco {

// The terms of the energy are summed over square cells of this many pixels a side.
constexpr int kCell = 4;

// u[k] = along_y x control[k] x along_x^T, with control (2, count, rows, columns) in pixels.
class Spline {
 public:
  Spline(const float* control, int count, const Banded& along_y, const Banded& along_x);

  Shape shape() const { return shape_; }

  // Component `axis` (0 is x) of frame k's displacement along row y.
  void row(int axis, int k, int y, float* out) const {
    const auto strip = (axis * shape_.count + k) * along_y_.columns() * std::size_t(shape_.width);
    along_y_.combine_rows(y, &strips_[strip], shape_.width, out);
  }

 private:
  Shape shape_;
  const Banded& along_y_;
  Scratch strips_;  // the control rows, already evaluated along x
};

// Where a row of one warped frame samples its source. The image must be at least 2 x 2.
struct RowSamples {
  std::vector<int> first;     // the upper left of the four pixels
  std::vector<float> fx, fy;  // the position among them
  std::vector<float> inside;  // 1 within the image, fading to 0 across its outermost pixel

  explicit RowSamples(int width) : first(width), fx(width), fy(width), inside(width) {}

  void locate(const Spline& spline, int k, int y) {
    const int height = spline.shape().height, width = spline.shape().width;
    float *xs = fx.data(), *ys = fy.data(), *within = inside.data();
    int* index = first.data();
    spline.row(0, k, y, xs);
    spline.row(1, k, y, ys);
#pragma omp simd
    for (int x = 0; x < width; ++x) {
      const float px = clamp_position(x + xs[x], width), py = clamp_position(y + ys[x], height);
      const int column = lesser(static_cast<int>(px), width - 2);
      const int row = lesser(static_cast<int>(py), height - 2);
      index[x] = row * width + column;
      xs[x] = px - column;
      ys[x] = py - row;
      within[x] = lesser(lesser(lesser(px, width - 1 - px), lesser(py, height - 1 - py)), 1.0f);
    }
  }
};

}  // namespace t1moco
