#include "consistency.hpp"

#include "curves.hpp"
#include "parallel.hpp"

namespace t1moco {
namespace {

constexpr float kNeighbour = 0.6f;       // a neighbouring cell's weight in the window
constexpr float kConditioning = 1e-4f;   // keeps a bright window invertible in single precision
constexpr float kOwnResidual = 0.5f;     // makes the weights robust to a pixel that fits no curve
constexpr float kCurveCurvature = 0.3f;  // below 1, since the curve follows a sample that moves

using Matrix = Lanes[kMostFrames][kMostFrames];

// Inverts positive definite matrices, given by their lower triangles, with the sweep operator.
void invert(Matrix& m, int n) {
  Lanes column[kMostFrames];
  for (int k = 0; k < n; ++k) {
    for (int i = 0; i < n; ++i) column[i] = i < k ? m[k][i] : m[i][k];
    const Lanes pivot = 1 / column[k];
    for (int i = 0; i < n; ++i) {
      const Lanes factor = column[i] * pivot;
      for (int j = 0; j <= i; ++j) m[i][j] -= factor * column[j];
    }
    for (int i = 0; i < n; ++i) (i < k ? m[k][i] : m[i][k]) = column[i] * pivot;
    m[k][k] = -pivot;
  }
  for (int i = 0; i < n; ++i)
    for (int j = 0; j <= i; ++j) m[j][i] = m[i][j] = -m[i][j];
}

// Each cell's sums of the products of two frames, with a cell of zeros at either end of a row.
class Products {
 public:
  explicit Products(Shape cells)
      : cells_(cells),
        pairs_(cells.count * (cells.count + 1) / 2),
        sums_(std::size_t(cells.height) * pairs_ * (cells.width + 2)) {}

  void fill_row(const CellImages& warped, int cy) const {
    Patch inside, values[kMostFrames];
    for (int pair = 0; pair < pairs_; ++pair) row(cy, pair)[-1] = row(cy, pair)[cells_.width] = 0;
    for (int cx = 0; cx < cells_.width; cx += kLanes) {
      warped.values(cy, cx, inside, values);
      for (int k = 0, pair = 0; k < cells_.count; ++k)
        for (int l = 0; l <= k; ++l) store(row(cy, pair++) + cx, dot(values[k], values[l]));
    }
  }

  // The lower triangle of C, the mean of the products over 3 x 3 cells.
  void window(int cy, int cx, Matrix& out) const {
    constexpr float kNorm = 1 / ((1 + 2 * kNeighbour) * (1 + 2 * kNeighbour) * kPixels);
    const int up = std::max(cy - 1, 0), down = std::min(cy + 1, cells_.height - 1);
    for (int k = 0, pair = 0; k < cells_.count; ++k)
      for (int l = 0; l <= k; ++l, ++pair) {
        const auto across = [&](int y) {
          const float* p = row(y, pair) + cx;
          return load(p) + kNeighbour * (load(p - 1) + load(p + 1));
        };
        out[k][l] = kNorm * (across(cy) + kNeighbour * (across(up) + across(down)));
      }
  }

 private:
  float* row(int cy, int pair) const {
    return &sums_[(std::size_t(cy) * pairs_ + pair) * (cells_.width + 2) + 1];
  }

  Shape cells_;
  int pairs_;
  Scratch sums_;
};

// Eight cells' samples, and what the energy makes of them.
struct Cells {
  int n;
  Patch inside, values[kMostFrames], gradients[2 * kMostFrames], slopes[kMostFrames];
  Matrix m;

  // Turns m from C into M, and sets the slopes to M s.
  void add_rank(const ConsistencySettings& settings) {
    Lanes trace = {};
    for (int k = 0; k < n; ++k) trace += m[k][k];
    for (int k = 0; k < n; ++k) m[k][k] += settings.rank_floor + kConditioning / n * trace;
    invert(m, n);
    constexpr int kHalf = kPixels / 2;  // as many sums as there are registers for
    for (int k = 0; k < n; ++k)
      for (int first = 0; first < kPixels; first += kHalf) {
        Lanes totals[kHalf] = {};
        for (int l = 0; l < n; ++l)
          for (int p = 0; p < kHalf; ++p) totals[p] += m[k][l] * values[l][first + p];
        std::copy_n(totals, kHalf, &slopes[k][first]);
      }
  }

  void add_curves(const float* bases, int bins, const ConsistencySettings& settings) {
    Patch signs[kMostFrames], residuals[kMostFrames], squares, weights;
    curve_residuals(values, n, bases, bins, signs, residuals);
    local_variances(residuals, n, squares);
    Lanes variance = {}, total = {};
    for (int p = 0; p < kPixels; ++p) variance += squares[p];
    const Lanes shared = variance / kPixels + settings.curve_floor;
    for (int p = 0; p < kPixels; ++p)
      total += weights[p] = settings.curve_weight / (shared + kOwnResidual * squares[p]);
    for (int k = 0; k < n; ++k) {
      m[k][k] += kCurveCurvature / kPixels * total;
      for (int p = 0; p < kPixels; ++p) slopes[k][p] += weights[p] * signs[k][p] * residuals[k][p];
    }
  }

  void write(float* out, std::ptrdiff_t plane) const {
    const auto emit = [&](const Lanes& value) { store(out, value), out += plane; };
    const auto frame = [&](int i) { return i < n ? i : i - n; };
    for (int i = 0; i < 2 * n; ++i) emit(dot(gradients[i], slopes[frame(i)]));
    for (int i = 0; i < 2 * n; ++i)
      for (int j = 0; j <= i; ++j) emit(dot(gradients[i], gradients[j]) * m[frame(i)][frame(j)]);
  }
};

}  // namespace

void linearise_consistency(const float* frames, const Spline& spline, const float* bases, int bins,
                           ConsistencySettings settings, float* out) {
  const Shape shape = spline.shape(), lattice = cells_over(shape);
  CellImages warped(shape, lattice);
  const Products products(lattice);
  parallel_shared(lattice.height, [&](auto take) {
    for (int cy; take(cy);) {
      warped.warp(frames, spline, cy * kCell, std::min((cy + 1) * kCell, shape.height));
      products.fill_row(warped, cy);
    }
  });
  parallel_shared(lattice.height, [&, settings](auto take) {
    Cells cells;
    cells.n = shape.count;
    for (int cy; take(cy);)
      for (int cx = 0; cx < lattice.width; cx += kLanes) {
        warped.values(cy, cx, cells.inside, cells.values);
        warped.gradients(cy, cx, cells.inside, cells.gradients);
        products.window(cy, cx, cells.m);
        cells.add_rank(settings);
        if (bases) cells.add_curves(bases, bins, settings);
        cells.write(out + cy * lattice.width + cx, lattice.pixels());
      }
  });
}

}  // namespace t1moco
