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

  int rows() const { return rows_; }
  int columns() const { return columns_; }

  // Row `row` of (this x image), for an image of `columns()` rows of `width` values.
  void combine_rows(int row, const float* image, int width, float* out) const {
    const float* weights = &weights_[row * stride_];
    const float* top = image + std::ptrdiff_t{first_[row]} * width;
    const int length = length_[row];
    if (width < kLanes) {
      std::fill_n(out, width, 0.0f);
      for (int j = 0; j < length; ++j)
        for (int x = 0; x < width; ++x) out[x] += weights[j] * top[j * width + x];
      return;
    }
    // The last vector of a row overlaps the one before it.
    const auto run = [&](int terms) {
      for (int start = 0; start < width; start += 2 * kLanes) {
        const int a = lesser(start, width - kLanes), b = lesser(start + kLanes, width - kLanes);
        Lanes left = {}, right = {};
        for (int j = 0; j < terms; ++j) {
          left += weights[j] * load(top + j * width + a);
          right += weights[j] * load(top + j * width + b);
        }
        store(out + a, left);
        store(out + b, right);
      }
    };
    length == 4 ? run(4) : run(length);  // a cubic B-spline's loop is worth unrolling
  }

  // this x vector, for a vector followed by `padding()` finite values.
  void multiply(const float* vector, float* out) const {
    for (int row = 0; row < rows_; row += kLanes) {
      Lanes totals[kLanes] = {};
      for (int j = 0; j < stride_; j += kLanes)
        for (int i = 0; i < kLanes; ++i)
          totals[i] +=
              load(&weights_[(row + i) * stride_ + j]) * load(vector + first_[row + i] + j);
      const Lanes results = sums(totals);
      if (row + kLanes <= rows_)
        store(out + row, results);
      else
        for (int i = 0; i < kLanes - 1; ++i)
          if (row + i < rows_) out[row + i] = results[i];
    }
  }
  int padding() const { return stride_; }

 private:
  int rows_, columns_, stride_;
  std::vector<int> first_, length_;  // with empty rows up to whole lanes
  std::vector<float> weights_;
};

// out[k] = along_y x images[k] x along_x^T.
void separable(const float* images, int count, const Banded& along_y, const Banded& along_x,
               float* out);

}  // namespace t1moco
