#include "field.hpp"

#include <cmath>
#include <limits>
#include <optional>
#include <vector>

#include "parallel.hpp"
#include "scratch.hpp"

namespace t1moco {
namespace {

constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();
// Of the filter that turns samples into cubic B-spline coefficients (Unser 1993).
constexpr float kPole = -0.26794919243f;
// Its response falls below float precision within this many pixels.
constexpr int kMargin = 12;

// Along a row, as a convolution, which vectorises. `row` has kMargin more values at either end.
void prefilter_row(const float* row, int width, float* out) {
#pragma omp simd
  for (int x = 0; x < width; ++x) {
    float sum = 0;
#pragma GCC unroll 12
    for (int i = kMargin; i > 0; --i) sum = kPole * (sum + (row[x - i] + row[x + i]));
    out[x] = (1 - kPole) / (1 + kPole) * (row[x] + sum);
  }
}

// Along the columns, as a recursion, a whole row at a time.
void prefilter_columns(float* data, int height, int width) {
  for (int x = 0; x < width; ++x) data[x] *= 6 / (1 - kPole);
  for (int y = 1; y < height; ++y) {
    float* row = data + y * width;
    for (int x = 0; x < width; ++x) row[x] = 6 * row[x] + kPole * row[x - width];
  }
  float* last = data + (height - 1) * width;
  for (int x = 0; x < width; ++x) last[x] *= kPole / (kPole - 1);
  for (int y = height - 2; y >= 0; --y) {
    float* row = data + y * width;
    for (int x = 0; x < width; ++x) row[x] = kPole * (row[x + width] - row[x]);
  }
}

// Cubic B-spline interpolation of one image, whose edge pixels extend outwards.
class CubicImage {
 public:
  CubicImage(const float* image, Shape shape)
      : shape_(shape),
        stride_(shape.width + 3),
        coefficients_(stride_ * (shape.height + 2 * kMargin)),
        first_(shape.width),
        weights_(8 * shape.width),
        columns_(4 * shape.width) {
    const int width = shape.width, rows = shape.height + 2 * kMargin;
    std::vector<float> padded(stride_ + 2 * kMargin);
    float* row = &padded[kMargin + 1];
    for (int y = 0; y < rows; ++y) {
      std::copy_n(image + std::clamp(y - kMargin, 0, shape.height - 1) * width, width, row);
      if (fill_gaps(row, width)) has_gaps_ = true;
      std::fill(padded.data(), row, row[0]);
      std::fill_n(row + width, kMargin + 2, row[width - 1]);
      prefilter_row(row - 1, stride_, &coefficients_[y * stride_]);
    }
    prefilter_columns(coefficients_.get(), rows, stride_);
  }

  bool has_gaps() const { return has_gaps_; }

  // At as many positions as a row has. The three passes keep the first and last in whole vectors.
  void sample(const float* xs, const float* ys, float* out) {
    const int width = shape_.width, height = shape_.height, stride = stride_;
    int* first = first_.data();
    float *wx = weights_.data(), *wy = wx + 4 * width, *columns = columns_.data();
#pragma omp simd
    for (int p = 0; p < width; ++p) {
      const float x = clamp_position(xs[p], width), y = clamp_position(ys[p], height);
      const int column = static_cast<int>(x), row = static_cast<int>(y);
      first[p] = (row + kMargin - 1) * stride + column;
      cubic_weights(x - column, wx + p, width);
      cubic_weights(y - row, wy + p, width);
    }
    typedef float Four __attribute__((vector_size(16), aligned(alignof(float))));
    for (int p = 0; p < width; ++p) {
      const float* top = &coefficients_[first[p]];
      Four sum = {};
      for (int j = 0; j < 4; ++j)
        sum += wy[j * width + p] * *reinterpret_cast<const Four*>(top + j * stride);
      *reinterpret_cast<Four*>(columns + 4 * p) = sum;
    }
#pragma omp simd
    for (int p = 0; p < width; ++p) {
      const auto term = [&](int i) { return wx[i * width + p] * columns[4 * p + i]; };
      out[p] = term(0) + term(1) + term(2) + term(3);
    }
  }

 private:
  // A missing sample takes its neighbour's value, so that it spreads no ripple.
  static bool fill_gaps(float* row, int width) {
    const auto finite = [](float v) { return std::isfinite(v); };
    if (std::count_if(row, row + width, finite) == width) return false;
    const float* first = std::find_if(row, row + width, finite);
    float value = first == row + width ? 0 : *first;
    for (int x = 0; x < width; ++x) row[x] = value = finite(row[x]) ? row[x] : value;
    return true;
  }

  Shape shape_;
  int stride_;
  bool has_gaps_ = false;
  Scratch coefficients_;
  std::vector<int> first_;
  std::vector<float> weights_, columns_;
};

}  // namespace

void resample(const float* images, const float* field, Shape shape, Spacing spacing, bool cubic,
              bool extend, float* out) {
  parallel_for(shape.count, [=](int k) {
    const int width = shape.width, height = shape.height;
    const float* image = images + k * shape.pixels();
    std::optional<CubicImage> spline;
    if (cubic) spline.emplace(image, shape);
    std::vector<float> positions(2 * width);
    float *xs = positions.data(), *ys = xs + width;
    for (int y = 0; y < height; ++y) {
      const auto start = k * shape.pixels() + y * width;
      const float *ux = field + start, *uy = ux + shape.size();
      float* row = out + start;
      int on_centres = 0;
#pragma omp simd reduction(+ : on_centres)
      for (int x = 0; x < width; ++x) {
        xs[x] = x + ux[x] / spacing.x, ys[x] = y + uy[x] / spacing.y;
        on_centres += (xs[x] == std::floor(xs[x])) & (ys[x] == std::floor(ys[x]));
      }
      if (spline) spline->sample(xs, ys, row);
      if (!spline || spline->has_gaps() || on_centres)
        for (int x = 0; x < width; ++x) {
          const Bilinear at(xs[x], ys[x], shape);
          const float plain = at(image);
          // On a pixel centre the sample itself is exact, so no motion changes no value.
          if (!spline || !(at.right || at.down)) row[x] = plain;
          if (spline && !std::isfinite(plain)) row[x] = kNaN;
        }
      if (extend) continue;
#pragma omp simd
      for (int x = 0; x < width; ++x) {
        const bool inside = (xs[x] >= -0.5f) & (xs[x] <= width - 0.5f) &  //
                            (ys[x] >= -0.5f) & (ys[x] <= height - 0.5f);
        row[x] = inside ? row[x] : kNaN;
      }
    }
  });
}

void take(const float* images, Shape shape, const int* order, float gain, float* out) {
  parallel_for(shape.count, [=](int k) {
    const float* from = images + order[k] * shape.pixels();
    std::transform(from, from + shape.pixels(), out + k * shape.pixels(),
                   [=](float value) { return gain * value; });
  });
}

void invert(const float* field, Shape shape, Spacing spacing, float* out) {
  constexpr int kMostSteps = 200;
  constexpr float kToleranceMm = 1e-4f;
  parallel_for(shape.count, [=](int k) {
    const float *ux = field + k * shape.pixels(), *uy = ux + shape.size();
    float *out_x = out + k * shape.pixels(), *out_y = out_x + shape.size();
    for (int row = 0, p = 0; row < shape.height; ++row) {
      float vx = -ux[p], vy = -uy[p];  // later pixels start from their neighbour's answer
      for (int column = 0; column < shape.width; ++column, ++p) {
        float rate = 1, before = std::numeric_limits<float>::infinity();
        for (int step = 0; step < kMostSteps; ++step) {
          const Bilinear at(column + vx / spacing.x, row + vy / spacing.y, shape);
          const float ex = vx + at(ux), ey = vy + at(uy), error = std::sqrt(ex * ex + ey * ey);
          if (!(error > kToleranceMm)) break;
          // The plain fixed point overshoots where the field stretches; shorter steps do not.
          if (error > 0.9f * before) rate = std::max(0.5f * rate, 0.25f);
          before = error;
          vx -= rate * ex;
          vy -= rate * ey;
        }
        out_x[p] = vx;
        out_y[p] = vy;
      }
    }
  });
}

void jacobian(const float* field, Shape shape, Spacing spacing, float* out) {
  const int width = shape.width;
  parallel_for(shape.count, [=](int k) {
    for (int y = 0; y < shape.height; ++y) {
      const auto start = k * shape.pixels() + y * width;
      const float *ux = field + start, *uy = ux + shape.size();
      const int up = y > 0, down = y < shape.height - 1;
      const float per_y = 1 / (std::max(up + down, 1) * spacing.y);
      const auto at = [&](int x, int left, int right) {
        const float per_x = 1 / (std::max(left + right, 1) * spacing.x);
        const int above = x - up * width, below = x + down * width;
        const float xx = (ux[x + right] - ux[x - left]) * per_x;
        const float yx = (uy[x + right] - uy[x - left]) * per_x;
        const float xy = (ux[below] - ux[above]) * per_y, yy = (uy[below] - uy[above]) * per_y;
        out[start + x] = (1 + xx) * (1 + yy) - xy * yx;
      };
      at(0, 0, width > 1);
#pragma omp simd
      for (int x = 1; x < width - 1; ++x) at(x, 1, 1);
      at(width - 1, width > 1, 0);
    }
  });
}

}  // namespace t1moco
