#include "banded.hpp"

#include "parallel.hpp"
#include "scratch.hpp"

namespace t1moco {

Banded::Banded(const float* matrix, int rows, int columns)
    : rows_(rows),
      columns_(columns),
      stride_(kLanes),
      first_(round_up(rows, kLanes)),
      length_(first_) {
  for (int row = 0; row < rows; ++row) {
    const float* entries = matrix + std::ptrdiff_t{row} * columns;
    int first = 0, end = columns;
    while (first < end && entries[first] == 0) ++first;
    while (first < end && entries[end - 1] == 0) --end;
    first_[row] = first;
    length_[row] = end - first;
    stride_ = std::max(stride_, round_up(end - first, kLanes));
  }
  weights_.resize(first_.size() * stride_);
  for (int row = 0; row < rows; ++row)
    std::copy_n(matrix + std::ptrdiff_t{row} * columns + first_[row], length_[row],
                &weights_[row * stride_]);
}

void separable(const float* images, int count, const Banded& along_y, const Banded& along_x,
               float* out) {
  const Shape from{count, along_y.columns(), along_x.columns()};
  const Shape to{count, along_y.rows(), along_x.rows()};
  // The pass along x is the dearer one, so it runs where there are fewer rows.
  if (to.height <= from.height) {
    // Threads divide the rows, as in the kernels before and after, so each finds them in its cache.
    parallel_ranges(to.height, [&](int begin, int end) {
      std::vector<float> row(from.width + along_x.padding());
      for (int k = 0; k < count; ++k)
        for (int y = begin; y < end; ++y) {
          along_y.combine_rows(y, images + k * from.pixels(), from.width, row.data());
          along_x.multiply(row.data(), out + k * to.pixels() + y * to.width);
        }
    });
    return;
  }
  parallel_ranges(count, [&](int begin, int end) {
    std::vector<float> row(from.width + along_x.padding());
    const Scratch strips(from.height * to.width);
    for (int k = begin; k < end; ++k) {
      for (int y = 0; y < from.height; ++y) {
        std::copy_n(images + k * from.pixels() + y * from.width, from.width, row.data());
        along_x.multiply(row.data(), &strips[y * to.width]);
      }
      for (int y = 0; y < to.height; ++y)
        along_y.combine_rows(y, strips.get(), to.width, out + k * to.pixels() + y * to.width);
    }
  });
}

}  // namespace t1moco
