#include "spline.hpp"

#include "parallel.hpp"

namespace t1moco {

Spline::Spline(const float* control, int count, const Banded& along_y, const Banded& along_x)
    : shape_{count, along_y.rows(), along_x.rows()},
      along_y_(along_y),
      strips_(std::size_t{2} * count * along_y.columns() * shape_.width) {
  const int rows = along_y.columns(), columns = along_x.columns();
  // Threads divide the rows, as they do when they warp.
  parallel_ranges(rows, [&](int begin, int end) {
    std::vector<float> padded(columns + along_x.padding());
    for (std::size_t plane = 0; plane < std::size_t{2} * count; ++plane)
      for (std::size_t row = plane * rows + begin; row < plane * rows + end; ++row) {
        std::copy_n(control + row * columns, columns, padded.data());
        along_x.multiply(padded.data(), &strips_[row * shape_.width]);
      }
  });
}

}  // namespace t1moco
