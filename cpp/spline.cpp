#include "spline.hpp"

#include "parallel.hpp"

namespace t1moco {

Spline::Spline(const float* control, int count, const Banded& along_y, const Banded& along_x)
    : shape_{count, along_y.rows(), along_x.rows()},
      along_y_(along_y),
      strips_(std::size_t{2} * count * along_y.columns() * shape_.width) {
  const int columns = along_x.columns();
  parallel_ranges(2 * count * along_y.columns(), [&](int begin, int end) {
    std::vector<float> padded(columns + along_x.padding());
    for (std::size_t row = begin; row < std::size_t(end); ++row) {
      std::copy_n(control + row * columns, columns, padded.data());
      along_x.multiply(padded.data(), &strips_[row * shape_.width]);
    }
  });
}

}  // namespace t1moco
