// Warped frames, laid out so that each lane of a vector is one square cell of pixels.
// Sums over a cell, and algebra on its matrices, then need no shuffles.
#pragma once

#include "spline.hpp"

namespace t1moco {

constexpr int kMostFrames = 16;
constexpr int kPixels = kCell * kCell;

// One value per pixel of a cell, for eight neighbouring cells: a cell is a lane.
using Patch = Lanes[kPixels];

inline Lanes dot(const Patch& a, const Patch& b) {
  Lanes even = {}, odd = {};
  for (int p = 0; p < kPixels; p += 2) even += a[p] * b[p], odd += a[p + 1] * b[p + 1];
  return even + odd;
}

// The cells that cover a stack; each row of them is padded to whole lanes.
inline Shape cells_over(Shape shape) {
  return {shape.count, divide_up(shape.height, kCell),
          round_up(divide_up(shape.width, kCell), kLanes)};
}

// The warped frames, each row stored as kCell runs: pixel x is at [x % kCell][x / kCell].
// A last "frame" says how far each pixel lies inside every source. All round is a border of zeros.
class CellImages {
 public:
  CellImages(Shape shape, Shape cells)
      : count_(shape.count),
        run_(round_up(cells.width, kLanes) + 2),
        values_(std::size_t(cells.height * kCell + 2) * (count_ + 1) * kCell * run_) {
    clear(-1);
    for (int y = shape.height; y <= cells.height * kCell; ++y) clear(y);
  }

  // Pixel (i, y) of cell `cx` and the next seven; i may be -1 or kCell.
  Lanes at(int k, int y, int cx, int i) const {
    return load(row(k, y) + (i + kCell) % kCell * run_ + cx + (i + kCell) / kCell);
  }

  void warp(const float* frames, const Spline& spline, int begin, int end) {
    const Shape shape = spline.shape();
    const int width = shape.width, padded = (run_ - 2) * kCell;
    RowSamples samples(width);
    std::vector<float> upper(2 * width), lower(2 * width), values(padded), inside(padded);
    for (int y = begin; y < end; ++y) {
      std::fill_n(&inside[1], width - 2, y > 0 && y < shape.height - 1 ? 1.0f : 0.0f);
      for (int k = 0; k < count_; ++k) {
        samples.locate(spline, k, y);
        const float* frame = frames + k * shape.pixels();
        const float *fx = samples.fx.data(), *fy = samples.fy.data(), *in = samples.inside.data();
        const int* first = samples.first.data();
        float *a = upper.data(), *b = lower.data(), *v = values.data(), *all = inside.data();
        for (int x = 0; x < width; x += kLanes)  // the hardware loses track of so many frames
          __builtin_prefetch(frame + first[x] + 3 * width, 0, 2);
        // Fetching pairs and then blending them is quicker than four gathers.
        for (int x = 0; x < width; ++x) {
          const float* p = frame + first[x];
          std::memcpy(a + 2 * x, p, 2 * sizeof(float));
          std::memcpy(b + 2 * x, p + width, 2 * sizeof(float));
        }
#pragma omp simd
        for (int x = 0; x < width; ++x) {
          const float left = a[2 * x] + fy[x] * (b[2 * x] - a[2 * x]);
          const float right = a[2 * x + 1] + fy[x] * (b[2 * x + 1] - a[2 * x + 1]);
          v[x] = left + fx[x] * (right - left);
          all[x] = lesser(all[x], in[x]);
        }
        put(k, y, v);
      }
      put(count_, y, inside.data());
    }
  }

  // Each frame's values in the cells, faded out where any frame has left its source.
  void values(int cy, int cx, Patch& inside, Patch* out) const {
    for (int p = 0; p < kPixels; ++p) inside[p] = at(count_, cy * kCell + p / kCell, cx, p % kCell);
    for (int k = 0; k < count_; ++k)
      for (int j = 0; j < kCell; ++j)
        for (int i = 0; i < kCell; ++i)
          out[k][j * kCell + i] = inside[j * kCell + i] * at(k, cy * kCell + j, cx, i);
  }

  // Their central gradients, likewise: all along x, then all along y.
  void gradients(int cy, int cx, const Patch& inside, Patch* out) const {
    for (int k = 0; k < count_; ++k)
      for (int j = 0; j < kCell; ++j)
        for (int i = 0; i < kCell; ++i) {
          const int p = j * kCell + i, y = cy * kCell + j;
          const Lanes half = 0.5f * inside[p];
          out[k][p] = half * (at(k, y, cx, i + 1) - at(k, y, cx, i - 1));
          out[count_ + k][p] = half * (at(k, y + 1, cx, i) - at(k, y - 1, cx, i));
        }
  }

 private:
  float* row(int k, int y) const {
    return &values_[(std::size_t(y + 1) * (count_ + 1) + k) * kCell * run_];
  }
  void clear(int y) { std::fill(row(0, y), row(0, y) + (count_ + 1) * kCell * run_, 0.0f); }
  void put(int k, int y, const float* from) {
    float* to = row(k, y);
    const int run = run_;
    for (int i = 0; i < kCell; ++i) to[i * run] = to[i * run + run - 1] = 0;
#pragma omp simd
    for (int cx = 0; cx < run - 2; ++cx)
      for (int i = 0; i < kCell; ++i) to[i * run + cx + 1] = from[cx * kCell + i];
  }

  int count_, run_;
  Scratch values_;
};

}  // namespace t1moco
