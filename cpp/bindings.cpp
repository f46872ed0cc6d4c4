// The only file that knows Python: it checks shapes, allocates results and releases the GIL.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <array>
#include <string>
#include <vector>

#include "field.hpp"
#include "parallel.hpp"

namespace py = pybind11;
using namespace pybind11::literals;
using namespace t1moco;

namespace {

using Array = py::array_t<float, py::array::c_style | py::array::forcecast>;
using Sizes = std::vector<py::ssize_t>;
using Pair = std::array<float, 2>;

constexpr py::ssize_t kAny = -1;

void require(const py::array& array, const char* name, const Sizes& sizes) {
  bool fits = array.ndim() == static_cast<py::ssize_t>(sizes.size()) && array.size() > 0;
  for (size_t i = 0; fits && i < sizes.size(); ++i)
    fits = sizes[i] == kAny || sizes[i] == array.shape(i);
  if (!fits)
    throw py::value_error(std::string(py::str("{} has shape {}, expected {} (-1 is any size)")
                                          .format(name, array.attr("shape"), sizes)));
}

Shape shape_from(const py::array& array, int axis) {
  return {static_cast<int>(array.shape(axis)), static_cast<int>(array.shape(axis + 1)),
          static_cast<int>(array.shape(axis + 2))};
}

Shape field_shape(const Array& field) {
  require(field, "field", {2, kAny, kAny, kAny});
  return shape_from(field, 1);
}

// Allocates a result and lets `kernel` fill it while other Python threads run.
template <class Kernel>
Array filled(const Sizes& sizes, const Kernel& kernel) {
  Array out(sizes);
  float* data = out.mutable_data();
  {
    py::gil_scoped_release release;
    kernel(data);
  }
  return out;
}

}  // namespace

PYBIND11_MODULE(_kernels, m) {
  m.def("thread_count", [] { return thread_count.load(); });
  m.def("set_thread_count", [](int count) { thread_count = std::max(count, 1); });
  m.def("instruction_set", [] { return use_avx2 ? "avx2" : "portable"; });
  m.def("allow_avx2", [](bool allowed) { use_avx2 = allowed && has_avx2(); });

  m.def("resample", [](Array images, Array field, Pair spacing, bool cubic, bool extend) {
    const Shape s = field_shape(field);
    require(images, "images", {s.count, s.height, s.width});
    return filled({s.count, s.height, s.width}, [&](float* out) {
      resample(images.data(), field.data(), s, {spacing[0], spacing[1]}, cubic, extend, out);
    });
  });
  m.def("invert", [](Array field, Pair spacing) {
    const Shape s = field_shape(field);
    return filled({2, s.count, s.height, s.width},
                  [&](float* out) { invert(field.data(), s, {spacing[0], spacing[1]}, out); });
  });
  m.def("jacobian", [](Array field, Pair spacing) {
    const Shape s = field_shape(field);
    return filled({s.count, s.height, s.width},
                  [&](float* out) { jacobian(field.data(), s, {spacing[0], spacing[1]}, out); });
  });
}
