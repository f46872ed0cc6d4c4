// Products with banded matrices. They shrink images, evaluate B-splines and gather onto their grid.
#pragma once

#include <vector>

#include "image.hpp"
#include "lanes.hpp"

namespace t1moco {

// A row-major matrix, of which only each row's span of nonzero entries is kept.
class Banded {
 public:
  Banded(const float* matrix, int rows, int columns);

  int rows() const { return static_cast<int>(first_.size()); }
  int columns() const { return columns_; }

  // Row `row` of (this x image), for an image of `columns()` rows of `width` values.
  void combine_rows(int row, const float* image, int width, float* out) const {
    const float* weights = &weights_[row * stride_];
    const float* top = image + std::ptrdiff_t{first_[row]} * width;
    const int length = length_[row];
    int x = 0;
    for (; length == 4 && x + kLanes <= width; x += kLanes) {  // a cubic B-spline
      const auto term = [&](int j) { return weights[j] * load(top + j * width + x); };
      store(out + x, term(0) + term(1) + term(2) + term(3));
    }
    for (; x + 2 * kLanes <= width; x += 2 * kLanes) {
      Lanes left = {}, right = {};
      for (int j = 0; j < length; ++j) {
        left += weights[j] * load(top + j * width + x);
        right += weights[j] * load(top + j * width + x + kLanes);
      }
      store(out + x, left);
      store(out + x + kLanes, right);
    }
    std::fill(out + x, out + width, 0.0f);
    for (int j = 0; x < width && j < length; ++j)
      for (int i = x; i < width; ++i) out[i] += weights[j] * top[j * width + i];
  }

  // this x vector, for a vector followed by `padding()` finite values.
  void multiply(const float* vector, float* out) const {
    for (int row = 0; row < rows(); ++row) {
      Lanes total = {};
      for (int j = 0; j < stride_; j += kLanes)
        total += load(&weights_[row * stride_ + j]) * load(vector + first_[row] + j);
      out[row] = sum(total);
    }
  }
  int padding() const { return stride_; }

 private:
  int columns_, stride_;
  std::vector<int> first_, length_;
  std::vector<float> weights_;
};

// out[k] = along_y x images[k] x along_x^T.
void separable(const float* images, int count, const Banded& along_y, const Banded& along_x,
               float* out);

}  // namespace t1moco
