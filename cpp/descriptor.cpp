#include "descriptor.hpp"

#include <cstdlib>
#include <limits>
#include <vector>

#include "lanes.hpp"
#include "parallel.hpp"
#include "scratch.hpp"

namespace t1moco {
namespace {

constexpr int kRadius = 2;  // of the patch
constexpr int kTaps = 2 * kRadius + 1;

// exp(-x) for x >= 0, to 4e-6, in operations that vectorise.
inline float decay(float x) {
  const float power = 127 - lesser(x * 1.44269504f, 60.0f);
  const int whole = static_cast<int>(power);
  const float f = power - whole;
  const int bits = whole << 23;
  float scale;
  std::memcpy(&scale, &bits, sizeof scale);
  return scale *
         (1.0000026f + f * (0.6930038f + f * (0.2414428f + f * (0.0520114f + f * 0.0135342f))));
}

inline float binomial(float a, float b, float c, float d, float e) {
  return (a + e) * (1.0f / 16) + (b + d) * (4.0f / 16) + c * (6.0f / 16);
}

// An image with its edge pixels repeated, so that no loop needs a bounds check.
class Padded {
 public:
  Padded(const float* image, Shape shape, int margin)
      : margin_(margin),
        stride_(shape.width + 2 * margin),
        data_(stride_ * (shape.height + 2 * margin)) {
    for (int y = -margin; y < shape.height + margin; ++y) {
      const float* from = image + std::clamp(y, 0, shape.height - 1) * shape.width;
      float* to = &data_[(y + margin) * stride_];
      std::fill_n(to, margin, from[0]);
      std::copy_n(from, shape.width, to + margin);
      std::fill_n(to + margin + shape.width, margin, from[shape.width - 1]);
    }
  }
  const float* row(int y) const { return &data_[(y + margin_) * stride_ + margin_]; }

 private:
  int margin_, stride_;
  Scratch data_;
};

// Writes row y of D for one offset. `squares` holds width + 2 kRadius values.
void patch_distance(const Padded& image, int y, int width, Offset offset, float* squares,
                    float* out) {
  const float *here[kTaps], *there[kTaps];
  for (int j = 0; j < kTaps; ++j) {
    here[j] = image.row(y + j - kRadius) - kRadius;
    there[j] = image.row(y + j - kRadius + offset.y) - kRadius + offset.x;
  }
#pragma omp simd
  for (int x = 0; x < width + 2 * kRadius; ++x) {
    const auto square = [&](int j) {
      const float difference = here[j][x] - there[j][x];
      return difference * difference;
    };
    squares[x] = binomial(square(0), square(1), square(2), square(3), square(4));
  }
#pragma omp simd
  for (int x = 0; x < width; ++x)
    out[x] = binomial(squares[x], squares[x + 1], squares[x + 2], squares[x + 3], squares[x + 4]);
}

void variance_of_patch_means(const Padded& image, Shape shape, float* out) {
  const int stride = shape.width + 2;
  const Scratch means(stride * (shape.height + 2));
  for (int y = -1; y <= shape.height; ++y) {
    const float *a = image.row(y - 1) - 2, *b = image.row(y) - 2, *c = image.row(y + 1) - 2;
    float* row = &means[(y + 1) * stride];
#pragma omp simd
    for (int x = 0; x < stride; ++x) {
      const auto column = [&](int i) { return a[i] + b[i] + c[i]; };
      row[x] = (column(x) + column(x + 1) + column(x + 2)) * (1.0f / 9);
    }
  }
  for (int y = 0; y < shape.height; ++y) {
    const float* top = &means[y * stride];
#pragma omp simd
    for (int x = 0; x < shape.width; ++x) {
      float first = 0, second = 0;
      for (int j = 0; j < 3; ++j)
        for (int i = 0; i < 3; ++i) {
          // Moments about the centre lose no digits in bright, flat tissue.
          const float d = top[j * stride + x + i] - top[stride + x + 1];
          first += d;
          second += d * d;
        }
      out[y * shape.width + x] = (second - first * first * (1.0f / 9)) * (1.0f / 9);
    }
  }
}

void mean_neighbour_distance(const Padded& image, Shape shape, float* out) {
  std::vector<float> squares(shape.width + 2 * kRadius), distance(shape.width);
  std::fill_n(out, shape.pixels(), 0.0f);
  for (int y = 0; y < shape.height; ++y)
    for (const Offset offset : {Offset{1, 0}, {-1, 0}, {0, 1}, {0, -1}}) {
      patch_distance(image, y, shape.width, offset, squares.data(), distance.data());
      for (int x = 0; x < shape.width; ++x) out[y * shape.width + x] += 0.25f * distance[x];
    }
}

}  // namespace

void describe(const float* images, Shape shape, const Offset offsets[8],
              DescriptorSettings settings, float* out) {
  int reach = 1;
  for (int c = 0; c < kLanes; ++c)
    reach = std::max({reach, std::abs(offsets[c].x), std::abs(offsets[c].y)});
  const int width = shape.width;

  parallel_for(shape.count, [=](int k) {
    const Padded image(images + k * shape.pixels(), shape, reach + kRadius);
    const Scratch variance(shape.pixels());
    if (settings.modified)
      variance_of_patch_means(image, shape, variance.get());
    else
      mean_neighbour_distance(image, shape, variance.get());
    double total = 0;
#pragma omp simd reduction(+ : total)
    for (int p = 0; p < shape.height * width; ++p) total += variance[p];
    const float e = settings.guard * total / shape.pixels() + 1e-30f;

    std::vector<float> squares(width + 2 * kRadius), planes(kLanes * width);
    for (int y = 0; y < shape.height; ++y) {
      float* scale = &variance[y * width];
      for (int x = 0; x < width; ++x) scale[x] = settings.sharpness / (scale[x] + e);
      for (int c = 0; c < kLanes; ++c) {
        float* plane = &planes[c * width];
        patch_distance(image, y, width, offsets[c], squares.data(), plane);
#pragma omp simd
        for (int x = 0; x < width; ++x) plane[x] = decay((plane[x] + e) * scale[x]);
      }
      float* row = out + (k * shape.pixels() + y * width) * kLanes;
#pragma omp simd
      for (int x = 0; x < width; ++x)
        for (int c = 0; c < kLanes; ++c) row[x * kLanes + c] = planes[c * width + x];
    }
  });
}

}  // namespace t1moco
