#include "similarity.hpp"

#include "parallel.hpp"

namespace t1moco {
namespace {

constexpr int kDepth = kCell + 2;
constexpr int kTerms = 5;

// The latest few rows of every warped descriptor, and of their sum: few enough to stay in cache.
class WarpedRows {
 public:
  WarpedRows(const float* descriptors, const Spline& spline)
      : descriptors_(descriptors),
        spline_(spline),
        shape_(spline.shape()),
        samples_(shape_.width),
        values_(std::size_t(kDepth) * (shape_.count + 1) * shape_.width * kLanes),
        inside_(std::size_t(kDepth) * (shape_.count + 1) * shape_.width) {}

  float* row(int k, int y) const { return &values_[slot(k, y) * kLanes]; }
  float* total(int y) const { return row(shape_.count, y); }
  float* inside(int k, int y) const { return &inside_[slot(k, y)]; }

  void warp(int y) {
    const int width = shape_.width, down = width * kLanes;
    float* all = total(y);
    std::fill_n(all, down, 0.0f);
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
        store(all + x * kLanes, load(all + x * kLanes) + value);
      }
    }
  }

 private:
  std::size_t slot(int k, int y) const {
    return (std::size_t(k) * kDepth + y % kDepth) * shape_.width;
  }

  const float* descriptors_;
  const Spline& spline_;
  Shape shape_;
  RowSamples samples_;
  Scratch values_, inside_;
};

}  // namespace

void linearise_similarity(const float* descriptors, const Spline& spline, const float* target,
                          float softness, float* out) {
  const Shape shape = spline.shape();
  const Shape cells{shape.count, divide_up(shape.height, kCell), divide_up(shape.width, kCell)};
  // The target is t = own d + shared s, where s is the given target or the sum of all frames.
  // The loop works on e = r / shared and h = 4 g / shared, which saves three products.
  const float shared = target ? 1 : 1.0f / (shape.count - 1), own = target ? 0 : -shared;
  const float in_e = (1 - own) / shared, in_h = (1 + own) / shared, soft = softness / shared;
  const Lanes units = Lanes{1, 1, 1, 4, 4} * (shared / 16 / kLanes);

  parallel_shared(cells.height, [&, in_e, in_h, soft](auto take) {
    WarpedRows warped(descriptors, spline);
    const float *ds[kDepth], *ss[kDepth], *insides[kDepth];
    for (int cy, last = -2, next = 0; take(cy); last = cy) {
      if (cy != last + 1) next = std::max(cy * kCell - 1, 0);
      const int top = std::max(cy * kCell, 1),
                bottom = std::min((cy + 1) * kCell, shape.height - 1);
      for (; next <= bottom; ++next) warped.warp(next);
      for (int k = 0; k < shape.count; ++k) {
        for (int y = top - 1, j = 0; y <= bottom; ++y, ++j) {
          ds[j] = warped.row(k, y), insides[j] = warped.inside(k, y);
          ss[j] = target ? target + y * shape.width * kLanes : warped.total(y);
        }
        for (int cx = 0; cx < cells.width; ++cx) {
          const int left = std::max(cx * kCell, 1),
                    count = std::min((cx + 1) * kCell, shape.width - 1) - left;
          Lanes xx = {}, xy = {}, yy = {}, xe = {}, ye = {};
          const auto add_rows = [&](int columns) {
            for (int j = 1; j <= bottom - top; ++j)
              for (int x = left; x < left + columns; ++x) {
                const auto d = [&](int dx, int dy) { return load(ds[j + dy] + (x + dx) * kLanes); };
                const auto s = [&](int dx, int dy) { return load(ss[j + dy] + (x + dx) * kLanes); };
                const auto both = [&](int dx, int dy) { return in_h * d(dx, dy) + s(dx, dy); };
                const Lanes e = in_e * d(0, 0) - s(0, 0);
                const Lanes hx = both(1, 0) - both(-1, 0), hy = both(0, 1) - both(0, -1);
                const Lanes w = insides[j][x] / (absolute(e) + soft), wx = w * hx, wy = w * hy;
                xx += wx * hx, xy += wx * hy, yy += wy * hy, xe += wx * e, ye += wy * e;
              }
          };
          count == kCell ? add_rows(kCell) : add_rows(count);  // the first is unrolled
          const Lanes terms = units * sums({xx, xy, yy, xe, ye});
          float* first = out + k * cells.pixels() + cy * cells.width + cx;
          for (int term = 0; term < kTerms; ++term) first[term * cells.size()] = terms[term];
        }
      }
    }
  });
}

}  // namespace t1moco
