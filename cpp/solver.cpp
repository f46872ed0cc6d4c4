#include "solver.hpp"

#include <numeric>
#include <vector>

#include "lanes.hpp"
#include "parallel.hpp"
#include "scratch.hpp"

namespace t1moco {
namespace {

float total(const Lanes& v) {
  return ((v[0] + v[4]) + (v[1] + v[5])) + ((v[2] + v[6]) + (v[3] + v[7]));
}

float dot(const float* a, const float* b, std::size_t length) {
  Lanes totals[kLanes] = {};
  std::size_t i = 0;
  for (; i + kLanes * kLanes <= length; i += kLanes * kLanes)
    for (int j = 0; j < kLanes; ++j)
      totals[j] += load(a + i + j * kLanes) * load(b + i + j * kLanes);
  float rest = 0;
  for (; i < length; ++i) rest += a[i] * b[i];
  return total(sums(totals)) + rest;
}

// Planes of control points, each padded to whole lanes, with a margin for the neighbours of the
// first and last rows. A block is the same eight points in every plane.
class Planes {
 public:
  Planes(int count, Shape grid)
      : stride_(round_up(grid.pixels(), 2 * kLanes)),
        margin_(round_up(grid.width, 2 * kLanes)),
        values_(std::size_t(count) * stride_ + 2 * margin_) {
    std::fill_n(values_.get(), std::size_t(count) * stride_ + 2 * margin_, 0.0f);
  }
  float* at(int plane, int block) const {
    return &values_[margin_ + plane * stride_ + block * kLanes];
  }
  Lanes operator()(int plane, int block) const { return load(at(plane, block)); }
  void set(int plane, int block, const Lanes& value) const { store(at(plane, block), value); }

 private:
  int stride_, margin_;
  Scratch values_;
};

// As Planes, for values whose neighbours are never needed. Each block lies together, so threads
// meet at one place and not in every plane.
class Blocks {
 public:
  Blocks(int count, int blocks) : count_(count), values_(std::size_t(count) * blocks * kLanes) {}
  float* at(int plane, int block) const {
    return &values_[(std::size_t(block) * count_ + plane) * kLanes];
  }
  Lanes operator()(int plane, int block) const { return load(at(plane, block)); }
  void set(int plane, int block, const Lanes& value) const { store(at(plane, block), value); }

 private:
  int count_;
  Scratch values_;
};

// Conjugate gradients with a diagonal preconditioner. Every pass runs over blocks, and sums are
// taken per block, so the threads share little and their number changes nothing.
class Solver {
 public:
  Solver(Shape grid, Curvature curvature, Penalty penalty)
      : grid_(grid),
        n_(grid.count),
        blocks_(divide_up(grid.pixels(), kLanes)),
        curvature_(curvature),
        penalty_(penalty),
        entries_((curvature.separate ? 3 * n_ : 0) + (curvature.coupled ? n_ * (2 * n_ + 1) : 0)),
        h_(entries_, blocks_),
        links_(4, blocks_),
        x_(2 * n_, blocks_),
        r_(2 * n_, blocks_),
        direction_(2 * n_, blocks_),
        product_(2 * n_, blocks_),
        scale_(2 * n_, blocks_),
        z_(2 * n_, grid),
        once_(2 * n_, grid),
        parts_(blocks_) {}

  void solve(const float* control, const float* gradient, int iterations, float* out) {
    over_blocks([&](int b) { return prepare(b, control, gradient); });
    over_blocks([&](int b) { return first_laplacian(b); });
    over_blocks([&](int b) { return start(b); });
    float length = 0;  // of the last step
    double before = 0;
    for (int iteration = 0; iteration < iterations; ++iteration) {
      const double now = over_blocks([&](int b) { return advance(b, length); });
      const float carried = iteration ? now / before : 0;
      over_blocks([&](int b) { return turn(b, carried); });
      const double bend = over_blocks([&](int b) { return multiply(b); });
      length = now > 0 && bend > 0 ? now / bend : 0;
      if (length == 0) break;
      before = now;
    }
    over_blocks([&](int b) {
      for (int i = 0; i < 2 * n_; ++i) {
        const Lanes value = x_(i, b) + length * direction_(i, b);
        for (int lane = 0; lane < points(b); ++lane)
          out[i * grid_.pixels() + b * kLanes + lane] = value[lane];
      }
      return 0.0f;
    });
  }

 private:
  template <class Pass>
  double over_blocks(const Pass& pass) {
    // A small grid is not worth the threads' meeting after each pass.
    const int groups = blocks_ * n_ < 256 ? 1 : blocks_;
    parallel_ranges(groups, [&](int begin, int end) {
      for (int b = begin; b < (groups == 1 ? blocks_ : end); ++b) parts_[b] = pass(b);
    });
    return std::accumulate(parts_.begin(), parts_.end(), 0.0);
  }

  int points(int b) const { return lesser<int>(grid_.pixels() - b * kLanes, kLanes); }

  Lanes fetch(const float* planes, int plane, int b) const {
    const float* from = planes + plane * grid_.pixels() + b * kLanes;
    if (points(b) == kLanes) return load(from);
    Lanes value = {};
    for (int lane = 0; lane < points(b); ++lane) value[lane] = from[lane];
    return value;
  }

  float prepare(int b, const float* control, const float* gradient) const {
    for (int side = 0; side < 4; ++side) links_.set(side, b, Lanes{});
    for (int lane = 0; lane < points(b); ++lane) {
      const int x = (b * kLanes + lane) % grid_.width, y = (b * kLanes + lane) / grid_.width;
      const bool linked[4] = {x > 0, x < grid_.width - 1, y > 0, y < grid_.height - 1};
      for (int side = 0; side < 4; ++side) links_.at(side, b)[lane] = linked[side];
    }
    const int separate = curvature_.separate ? 3 * n_ : 0;
    for (int e = 0; e < entries_; ++e)
      h_.set(e, b,
             e < separate ? fetch(curvature_.separate, e, b)
                          : fetch(curvature_.coupled, e - separate, b));
    const float stencil = penalty_.size + 4 * penalty_.stretch + 20 * penalty_.bending;
    for (int i = 0; i < 2 * n_; ++i) {
      const int k = i % n_;
      Lanes diagonal = Lanes{} + stencil * penalty_.mixing[k * n_ + k];
      if (curvature_.separate) diagonal += h_(i / n_ * 2 * n_ + k, b);
      if (curvature_.coupled) diagonal += h_(separate + i * (i + 3) / 2, b);
      scale_.set(i, b, 1 / diagonal);
      x_.set(i, b, fetch(control, i, b));
      z_.set(i, b, x_(i, b));  // for its Laplacian
      direction_.set(i, b, Lanes{});
      product_.set(i, b, Lanes{});
      r_.set(i, b, -fetch(gradient, i, b));
    }
    return 0;
  }

  Lanes laplacian(const Planes& v, int i, int b) const {
    const float* p = v.at(i, b);
    const int neighbours[4] = {-1, 1, -grid_.width, grid_.width};
    Lanes sum = {};
    for (int side = 0; side < 4; ++side)
      sum += links_(side, b) * (load(p) - load(p + neighbours[side]));
    return sum;
  }

  float first_laplacian(int b) const {
    for (int i = 0; i < 2 * n_; ++i) once_.set(i, b, laplacian(z_, i, b));
    return 0;
  }

  // The next direction and its Laplacian, which is linear and so needs no pass of its own.
  float turn(int b, float carried) const {
    for (int i = 0; i < 2 * n_; ++i) {
      direction_.set(i, b, z_(i, b) + carried * direction_(i, b));
      once_.set(i, b, laplacian(z_, i, b) + carried * once_(i, b));
    }
    return 0;
  }

  // out = P v, where `once_` holds L v.
  void penalise(const Blocks& v, int b, Lanes* out) const {
    Lanes smooth[2 * kMostSolvedFrames];
    for (int i = 0; i < 2 * n_; ++i)
      smooth[i] = penalty_.size * v(i, b) + penalty_.stretch * once_(i, b) +
                  penalty_.bending * laplacian(once_, i, b);
    for (int k = 0; k < n_; ++k) {
      const float* mixing = penalty_.mixing + k * n_;
      Lanes x = {}, y = {};
      for (int l = 0; l < n_; ++l) x += mixing[l] * smooth[l], y += mixing[l] * smooth[n_ + l];
      out[k] = x, out[n_ + k] = y;
    }
  }

  float start(int b) const {
    Lanes out[2 * kMostSolvedFrames];
    penalise(x_, b, out);
    for (int i = 0; i < 2 * n_; ++i) r_.set(i, b, r_(i, b) - out[i]);
    return 0;
  }

  // product = (H + P) direction; returns direction . product.
  float multiply(int b) const {
    Lanes d[2 * kMostSolvedFrames], out[2 * kMostSolvedFrames], sum = {};
    penalise(direction_, b, out);
    for (int i = 0; i < 2 * n_; ++i) d[i] = direction_(i, b);
    const float* h = h_.at(0, b);
    for (int k = 0; curvature_.separate && k < n_; ++k, h += 3 * kLanes) {
      const Lanes xy = h_(n_ + k, b);
      out[k] += h_(k, b) * d[k] + xy * d[n_ + k];
      out[n_ + k] += xy * d[k] + h_(2 * n_ + k, b) * d[n_ + k];
    }
    // Two rows of the triangle at a time, which halves the stores.
    for (int i = 0; curvature_.coupled && i < 2 * n_; h += (2 * i + 3) * kLanes, i += 2) {
      const auto upper = [&](int j) { return load(h + j * kLanes); };
      const auto lower = [&](int j) { return load(h + (i + 1 + j) * kLanes); };
      const Lanes first = d[i], second = d[i + 1];
      Lanes a = upper(i) * first + lower(i) * second, c = lower(i) * first + lower(i + 1) * second;
      for (int j = 0; j < i; ++j) {
        a += upper(j) * d[j], c += lower(j) * d[j];
        out[j] += upper(j) * first + lower(j) * second;
      }
      out[i] += a, out[i + 1] += c;
    }
    for (int i = 0; i < 2 * n_; ++i) product_.set(i, b, out[i]), sum += d[i] * out[i];
    return total(sum);
  }

  // Takes the last step, and preconditions the residual, less its mean over frames; returns r . z.
  float advance(int b, float length) const {
    const float share = 1.0f / n_;
    Lanes sum = {};
    for (const int first : {0, n_}) {
      Lanes mean_r = {}, mean_z = {};
      for (int i = first; i < first + n_; ++i) {
        x_.set(i, b, x_(i, b) + length * direction_(i, b));
        r_.set(i, b, r_(i, b) - length * product_(i, b));
        mean_r += r_(i, b) * share;
      }
      for (int i = first; i < first + n_; ++i) {
        r_.set(i, b, r_(i, b) - mean_r);
        mean_z += scale_(i, b) * r_(i, b) * share;
      }
      for (int i = first; i < first + n_; ++i) {
        z_.set(i, b, scale_(i, b) * r_(i, b) - mean_z);
        sum += r_(i, b) * z_(i, b);
      }
    }
    return total(sum);
  }

  Shape grid_;
  int n_, blocks_;
  Curvature curvature_;
  Penalty penalty_;
  int entries_;
  Blocks h_;  // the separate entries, then the coupled
  Blocks links_, x_, r_, direction_, product_, scale_;
  Planes z_, once_;
  std::vector<float> parts_;
};

}  // namespace

void newton_step(const float* control, const float* gradient, Shape grid, Curvature curvature,
                 Penalty penalty, int iterations, float* out) {
  Solver(grid, curvature, penalty).solve(control, gradient, iterations, out);
}

void mean_products(const float* rows, int count, std::size_t length, float* out) {
  parallel_for(count, [=](int task) {
    const int k = count - 1 - task;  // the longest first
    for (int l = 0; l <= k; ++l)
      out[k * count + l] = out[l * count + k] =
          dot(rows + k * length, rows + l * length, length) / length;
  });
}

}  // namespace t1moco
