#include "similarity.hpp"

#include "parallel.hpp"

namespace t1moco {
namespace {

// The latest few rows of every warped descriptor, and of their sum: enough to stay in cache.
class WarpedRows {
 public:
  WarpedRows(const float* descriptors, const Spline& spline, int depth)
      : descriptors_(descriptors),
        spline_(spline),
        shape_(spline.shape()),
        depth_(depth),
        samples_(shape_.width),
        values_(std::size_t(depth) * (shape_.count + 1) * shape_.width * kLanes),
        inside_(std::size_t(depth) * (shape_.count + 1) * shape_.width) {}

  float* row(int k, int y) const { return &values_[slot(k, y) * kLanes]; }
  float* total(int y) const { return row(shape_.count, y); }
  float* inside(int k, int y) const { return &inside_[slot(k, y)]; }

  void warp(int y) {
    const int width = shape_.width, down = width * kLanes;
    float* sums = total(y);
    std::fill_n(sums, down, 0.0f);
    for (int k = 0; k < shape_.count; ++k) {
      samples_.locate(spline_, k, y);
      std::copy_n(samples_.inside.data(), width, inside(k, y));
      const float* source = descriptors_ + k * shape_.pixels() * kLanes;
      const float *fx = samples_.fx.data(), *fy = samples_.fy.data();
      const int* first = samples_.first.data();
      float* out = row(k, y);
      for (int x = 0; x < width; ++x) {
        const float* p = source + first[x] * kLanes;
        __builtin_prefetch(p + 2 * down, 0, 2);  // the next row's; the hardware misses it
        const Lanes top = load(p) + fx[x] * (load(p + kLanes) - load(p));
        const Lanes bottom = load(p + down) + fx[x] * (load(p + down + kLanes) - load(p + down));
        const Lanes value = top + fy[x] * (bottom - top);
        store(out + x * kLanes, value);
        store(sums + x * kLanes, load(sums + x * kLanes) + value);
      }
    }
  }

 private:
  std::size_t slot(int k, int y) const {
    return (std::size_t(k) * depth_ + y % depth_) * shape_.width;
  }

  const float* descriptors_;
  const Spline& spline_;
  Shape shape_;
  int depth_;
  RowSamples samples_;
  Scratch values_, inside_;
};

constexpr int kTerms = 5;

}  // namespace

void linearise_similarity(const float* descriptors, const Spline& spline, const float* target,
                          int cell, float softness, float* out) {
  const Shape shape = spline.shape();
  const Shape cells{shape.count, divide_up(shape.height, cell), divide_up(shape.width, cell)};
  // The target is t = own d + shared s, where s is the given target or the sum of all frames.
  const float shared = target ? 1 : 1.0f / (shape.count - 1), own = target ? 0 : -shared;
  const float slope_d = 0.25f * (1 + own), slope_s = 0.25f * shared;

  parallel_ranges(cells.height, [&, shared, own, slope_d, slope_s, softness](int begin, int end) {
    WarpedRows warped(descriptors, spline, cell + 2);
    const auto common = [&](int y) {
      return target ? target + y * shape.width * kLanes : warped.total(y);
    };
    std::vector<const float*> ds(cell + 2), ss(cell + 2), insides(cell + 2);
    int next = std::max(begin * cell - 1, 0);
    for (int cy = begin; cy < end; ++cy) {
      const int top = std::max(cy * cell, 1), bottom = std::min((cy + 1) * cell, shape.height - 1);
      for (; next <= bottom; ++next) warped.warp(next);
      for (int k = 0; k < shape.count; ++k) {
        for (int y = top - 1, j = 0; y <= bottom; ++y, ++j)
          ds[j] = warped.row(k, y), ss[j] = common(y), insides[j] = warped.inside(k, y);
        for (int cx = 0; cx < cells.width; ++cx) {
          const int left = std::max(cx * cell, 1),
                    right = std::min((cx + 1) * cell, shape.width - 1);
          Lanes xx = {}, xy = {}, yy = {}, xr = {}, yr = {};
          for (int j = 1; j <= bottom - top; ++j)
            for (int x = left; x < right; ++x) {
              const auto d = [&](int dx, int dy) { return load(ds[j + dy] + (x + dx) * kLanes); };
              const auto s = [&](int dx, int dy) { return load(ss[j + dy] + (x + dx) * kLanes); };
              const Lanes r = (1 - own) * d(0, 0) - shared * s(0, 0);
              const Lanes gx = slope_d * (d(1, 0) - d(-1, 0)) + slope_s * (s(1, 0) - s(-1, 0));
              const Lanes gy = slope_d * (d(0, 1) - d(0, -1)) + slope_s * (s(0, 1) - s(0, -1));
              const Lanes w = insides[j][x] / (absolute(r) + softness), wx = w * gx, wy = w * gy;
              xx += wx * gx, xy += wx * gy, yy += wy * gy, xr += wx * r, yr += wy * r;
            }
          const float terms[kTerms] = {sum(xx), sum(xy), sum(yy), sum(xr), sum(yr)};
          float* first = out + k * cells.pixels() + cy * cells.width + cx;
          for (int term = 0; term < kTerms; ++term)
            first[term * cells.size()] = terms[term] / kLanes;
        }
      }
    }
  });
}

}  // namespace t1moco
