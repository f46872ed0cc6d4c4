#include "field.hpp"

#include <cmath>
#include <limits>

#include "parallel.hpp"
#include "scratch.hpp"

namespace t1moco {
namespace {

constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();
// The prefilter's memory falls below float precision within this many pixels.
constexpr int kMargin = 12;

// Turns each column into cubic B-spline coefficients (Unser 1993), a whole row at a time.
void prefilter_columns(float* data, int height, int width) {
  constexpr float kPole = -0.26794919243f;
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
        stride_(shape.width + 2 * kMargin),
        coefficients_(stride_ * (shape.height + 2 * kMargin)) {
    const int rows = shape.height + 2 * kMargin;
    const Scratch turned(stride_ * rows);
    for (int y = 0; y < rows; ++y) {
      const float* row = image + std::clamp(y - kMargin, 0, shape.height - 1) * shape.width;
      // A missing sample takes its neighbour's value, so that it spreads no ripple.
      const float* end = row + shape.width;
      const float* first = std::find_if(row, end, [](float v) { return std::isfinite(v); });
      float value = first == end ? 0 : *first;
      for (int x = 0; x < stride_; ++x) {
        const float sample = row[std::clamp(x - kMargin, 0, shape.width - 1)];
        if (std::isfinite(sample)) value = sample;
        turned[x * rows + y] = value;
      }
    }
    prefilter_columns(turned.get(), stride_, rows);
    for (int y = 0; y < rows; ++y)
      for (int x = 0; x < stride_; ++x) coefficients_[y * stride_ + x] = turned[x * rows + y];
    prefilter_columns(coefficients_.get(), rows, stride_);
  }

  float operator()(float x, float y) const {
    x = clamp_position(x, shape_.width);
    y = clamp_position(y, shape_.height);
    const int column = static_cast<int>(x), row = static_cast<int>(y);
    float wx[4], wy[4], sums[4] = {};
    cubic_weights(x - column, wx);
    cubic_weights(y - row, wy);
    const float* p = &coefficients_[(row + kMargin - 1) * stride_ + column + kMargin - 1];
    for (int j = 0; j < 4; ++j)
      for (int i = 0; i < 4; ++i) sums[i] += wy[j] * p[j * stride_ + i];
    return wx[0] * sums[0] + wx[1] * sums[1] + wx[2] * sums[2] + wx[3] * sums[3];
  }

 private:
  Shape shape_;
  int stride_;
  Scratch coefficients_;
};

}  // namespace

void resample(const float* images, const float* field, Shape shape, Spacing spacing, bool cubic,
              bool extend, float* out) {
  parallel_for(shape.count, [=](int k) {
    const auto start = k * shape.pixels();
    const float *image = images + start, *ux = field + start, *uy = ux + shape.size();
    const auto fill = [&](const auto& interpolate) {
      for (int row = 0, p = 0; row < shape.height; ++row)
        for (int column = 0; column < shape.width; ++column, ++p) {
          const float x = column + ux[p] / spacing.x, y = row + uy[p] / spacing.y;
          const bool inside = x >= -0.5f && x <= shape.width - 0.5f &&  //
                              y >= -0.5f && y <= shape.height - 0.5f;
          out[start + p] = inside || extend ? interpolate(x, y) : kNaN;
        }
    };
    const auto linear = [&](float x, float y) { return Bilinear(x, y, shape)(image); };
    if (!cubic) return fill(linear);
    const CubicImage spline(image, shape);
    fill([&](float x, float y) {
      const Bilinear at(x, y, shape);
      const float plain = at(image);
      if (!std::isfinite(plain)) return kNaN;
      // On a pixel centre the sample itself is exact, so no motion changes no value.
      return at.right || at.down ? spline(x, y) : plain;
    });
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
