#include "solver.hpp"

#include <vector>

#include "lanes.hpp"
#include "parallel.hpp"

namespace t1moco {
namespace {

using Vector = std::vector<float>;

double dot(const float* a, const float* b, std::size_t length) {
  Lanes totals[kLanes] = {};
  std::size_t i = 0;
  for (; i + kLanes * kLanes <= length; i += kLanes * kLanes)
    for (int j = 0; j < kLanes; ++j)
      totals[j] += load(a + i + j * kLanes) * load(b + i + j * kLanes);
  const Lanes parts = sums(totals);
  double total = 0;
  for (int j = 0; j < kLanes; ++j) total += parts[j];
  for (; i < length; ++i) total += a[i] * b[i];
  return total;
}

// H + P. Vectors are 2 count planes, each padded with zeros to whole lanes.
class System {
 public:
  System(Shape grid, Curvature curvature, Penalty penalty)
      : grid_(grid),
        n_(grid.count),
        plane_(round_up(grid.pixels(), kLanes)),
        penalty_(penalty),
        separate_(padded(curvature.separate, 3 * n_)),
        coupled_(padded(curvature.coupled, n_ * (2 * n_ + 1))),
        links_(4 * plane_),
        halo_(plane_ + 2 * grid.width),
        once_(plane_),
        smooth_(2 * n_ * plane_) {
    for (int p = 0; p < grid.pixels(); ++p) {
      const int x = p % grid.width, y = p / grid.width;
      const bool linked[4] = {x > 0, x < grid.width - 1, y > 0, y < grid.height - 1};
      for (int side = 0; side < 4; ++side) links_[side * plane_ + p] = linked[side];
    }
  }

  Vector padded(const float* from, int planes) const {
    Vector to(from ? std::size_t(planes) * plane_ : 0);
    for (int i = 0; from && i < planes; ++i)
      std::copy_n(from + i * grid_.pixels(), grid_.pixels(), &to[std::size_t(i) * plane_]);
    return to;
  }

  void unpad(const Vector& from, float* to) const {
    for (int i = 0; i < 2 * n_; ++i)
      std::copy_n(&from[i * plane_], grid_.pixels(), to + i * grid_.pixels());
  }

  // out = P v
  void penalise(const Vector& v, Vector& out) {
    for (int i = 0; i < 2 * n_; ++i) {
      const float* from = &v[i * plane_];
      float* to = &smooth_[i * plane_];
      laplacian(from, once_.data());
      laplacian(once_.data(), to);
      for (int p = 0; p < plane_; p += kLanes)
        store(to + p, penalty_.size * load(from + p) + penalty_.stretch * load(&once_[p]) +
                          penalty_.bending * load(to + p));
    }
    for (int k = 0; k < n_; ++k)
      for (int p = 0; p < plane_; p += kLanes) {
        Lanes x = {}, y = {};
        for (int l = 0; l < n_; ++l) {
          x += penalty_.mixing[k * n_ + l] * load(&smooth_[l * plane_ + p]);
          y += penalty_.mixing[k * n_ + l] * load(&smooth_[(n_ + l) * plane_ + p]);
        }
        store(&out[k * plane_ + p], x);
        store(&out[(n_ + k) * plane_ + p], y);
      }
  }

  // out += H v
  void add_curvature(const Vector& vector, Vector& result) const {
    const float *v = vector.data(), *h = separate_.data();
    float* out = result.data();
    const int half = n_ * plane_;
    for (int p = 0; !separate_.empty() && p < half; p += kLanes) {
      const Lanes x = load(v + p), y = load(v + half + p), xy = load(h + half + p);
      store(out + p, load(out + p) + load(h + p) * x + xy * y);
      store(out + half + p, load(out + half + p) + xy * x + load(h + 2 * half + p) * y);
    }
    h = coupled_.data();
    for (int i = 0; !coupled_.empty() && i < 2 * n_; ++i)
      for (int j = 0; j <= i; ++j, h += plane_) {
        float *out_i = out + i * plane_, *out_j = out + j * plane_;
        const float *v_i = v + i * plane_, *v_j = v + j * plane_;
        for (int p = 0; p < plane_; p += kLanes) {
          const Lanes entry = load(h + p), sum_i = load(out_i + p) + entry * load(v_j + p);
          // On the diagonal the second store replaces the first, so the entry counts once.
          store(out_j + p, load(out_j + p) + entry * load(v_i + p));
          store(out_i + p, sum_i);
        }
      }
  }

  Vector inverse_diagonal() const {
    Vector out(2 * n_ * plane_);
    const float stencil = penalty_.size + 4 * penalty_.stretch + 20 * penalty_.bending;
    for (int i = 0; i < 2 * n_; ++i) {
      const int k = i % n_;
      for (int p = 0; p < plane_; p += kLanes) {
        Lanes entry = Lanes{} + stencil * penalty_.mixing[k * n_ + k];
        if (!separate_.empty()) entry += load(&separate_[(i / n_ * 2 * n_ + k) * plane_ + p]);
        if (!coupled_.empty()) entry += load(&coupled_[std::size_t(i * (i + 3) / 2) * plane_ + p]);
        store(&out[i * plane_ + p], 1 / entry);
      }
    }
    return out;
  }

  // Removes the mean over the frames.
  void centre(Vector& v) const {
    for (float* first : {&v[0], &v[n_ * plane_]})
      for (float* p = first; p < first + plane_; p += kLanes) {
        Lanes mean = {};
        for (int k = 0; k < n_; ++k) mean += load(p + k * plane_);
        mean /= float(n_);
        for (int k = 0; k < n_; ++k) store(p + k * plane_, load(p + k * plane_) - mean);
      }
  }

 private:
  void laplacian(const float* from, float* to) {
    float* v = &halo_[grid_.width];
    std::copy_n(from, plane_, v);
    const int neighbours[4] = {-1, 1, -grid_.width, grid_.width};
    for (int p = 0; p < plane_; p += kLanes) {
      Lanes total = {};
      for (int side = 0; side < 4; ++side)
        total += load(&links_[side * plane_ + p]) * (load(v + p) - load(v + p + neighbours[side]));
      store(to + p, total);
    }
  }

  Shape grid_;
  int n_, plane_;
  Penalty penalty_;
  Vector separate_, coupled_, links_, halo_, once_, smooth_;
};

}  // namespace

void newton_step(const float* control, const float* gradient, Shape grid, Curvature curvature,
                 Penalty penalty, int iterations, float* out) {
  parallel_for(1, [&](int) {
    System system(grid, curvature, penalty);
    Vector x = system.padded(control, 2 * grid.count), r = system.padded(gradient, 2 * grid.count);
    const size_t size = x.size();
    const Vector scale = system.inverse_diagonal();
    Vector direction(size), z(size), product(size);
    system.penalise(x, product);
    for (size_t i = 0; i < size; ++i) r[i] = -r[i] - product[i];

    double before = 0;
    for (int iteration = 0; iteration < iterations; ++iteration) {
      system.centre(r);
      for (size_t i = 0; i < size; ++i) z[i] = scale[i] * r[i];
      system.centre(z);
      const double now = dot(r.data(), z.data(), size);
      const float carried = iteration ? now / before : 0;
      for (size_t i = 0; i < size; ++i) direction[i] = z[i] + carried * direction[i];
      system.penalise(direction, product);
      system.add_curvature(direction, product);
      const double bend = dot(direction.data(), product.data(), size);
      if (!(now > 0 && bend > 0)) break;
      const float length = now / bend;
      for (size_t i = 0; i < size; ++i) x[i] += length * direction[i], r[i] -= length * product[i];
      before = now;
    }
    system.unpad(x, out);
  });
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
