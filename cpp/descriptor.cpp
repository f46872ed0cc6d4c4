#include "descriptor.hpp"

#include <cstdlib>
#include <numeric>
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

// Rows `begin` to `end` of an image, with a margin in which the image's edge pixels repeat, so
// that no loop needs a bounds check.
class Padded {
 public:
  Padded(Shape shape, int begin, int end, int margin)
      : shape_(shape),
        top_(begin - margin),
        bottom_(end + margin),
        margin_(margin),
        stride_(shape.width + 2 * margin),
        data_(stride_ * (bottom_ - top_)) {}

  void fill(const float* image) {
    for (int y = top_; y < bottom_; ++y) {
      const float* from = image + std::clamp(y, 0, shape_.height - 1) * shape_.width;
      std::fill_n(row(y) - margin_, margin_, from[0]);
      std::copy_n(from, shape_.width, row(y));
      std::fill_n(row(y) + shape_.width, margin_, from[shape_.width - 1]);
    }
  }
  float* row(int y) const { return &data_[(y - top_) * stride_ + margin_]; }

 private:
  Shape shape_;
  int top_, bottom_, margin_, stride_;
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

void variance_of_patch_means(const Padded& image, Shape shape, int begin, int end, float* out) {
  const int stride = shape.width + 2;
  const Scratch means(stride * (end - begin + 2));
  for (int y = begin - 1; y <= end; ++y) {
    const float *a = image.row(y - 1) - 2, *b = image.row(y) - 2, *c = image.row(y + 1) - 2;
    float* row = &means[(y + 1 - begin) * stride];
#pragma omp simd
    for (int x = 0; x < stride; ++x) {
      const auto column = [&](int i) { return a[i] + b[i] + c[i]; };
      row[x] = (column(x) + column(x + 1) + column(x + 2)) * (1.0f / 9);
    }
  }
  for (int y = begin; y < end; ++y) {
    const float* top = &means[(y - begin) * stride];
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

void mean_neighbour_distance(const Padded& image, Shape shape, int begin, int end, float* out) {
  std::vector<float> squares(shape.width + 2 * kRadius), distance(shape.width);
  std::fill(out + begin * shape.width, out + end * shape.width, 0.0f);
  for (int y = begin; y < end; ++y)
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

  // Threads divide the rows, as they do when they warp the result.
  const Scratch variances(shape.size());
  std::vector<float> row_sums(shape.count * shape.height);
  parallel_ranges(shape.height, [&](int begin, int end) {
    Padded image(shape, begin, end, 1 + kRadius);
    for (int k = 0; k < shape.count; ++k) {
      float* variance = &variances[k * shape.pixels()];
      image.fill(images + k * shape.pixels());
      if (settings.modified)
        variance_of_patch_means(image, shape, begin, end, variance);
      else
        mean_neighbour_distance(image, shape, begin, end, variance);
      for (int y = begin; y < end; ++y) {
        float total = 0;
#pragma omp simd reduction(+ : total)
        for (int x = 0; x < width; ++x) total += variance[y * width + x];
        row_sums[k * shape.height + y] = total;
      }
    }
  });

  parallel_ranges(shape.height, [&, settings, width](int begin, int end) {
    Padded image(shape, begin, end, reach + kRadius);
    std::vector<float> squares(width + 2 * kRadius), planes(kLanes * width);
    for (int k = 0; k < shape.count; ++k) {
      image.fill(images + k * shape.pixels());
      const float* sums = &row_sums[k * shape.height];
      const double mean = std::accumulate(sums, sums + shape.height, 0.0) / shape.pixels();
      const float e = settings.noise_floor * mean + 1e-30f;
      for (int y = begin; y < end; ++y) {
        float* scale = &variances[k * shape.pixels() + y * width];
        for (int x = 0; x < width; ++x) scale[x] = settings.scale / (scale[x] + e);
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
    }
  });
}

}  // namespace t1moco
