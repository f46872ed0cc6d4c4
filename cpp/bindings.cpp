// The only file that knows Python: it checks shapes, allocates results and releases the GIL.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <array>
#include <optional>
#include <string>
#include <vector>

#ifndef _WIN32
#include <pthread.h>
#endif

#include "consistency.hpp"
#include "descriptor.hpp"
#include "field.hpp"
#include "parallel.hpp"
#include "similarity.hpp"
#include "solver.hpp"

namespace py = pybind11;
using namespace pybind11::literals;
using namespace t1moco;

namespace {

using Array = py::array_t<float, py::array::c_style | py::array::forcecast>;
using Optional = std::optional<Array>;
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

const float* optional_data(const Optional& array, const char* name, const Sizes& sizes) {
  if (!array) return nullptr;
  require(*array, name, sizes);
  return array->data();
}

Shape spline_shape(const Array& control, const Banded& along_y, const Banded& along_x) {
  require(control, "control", {2, kAny, along_y.columns(), along_x.columns()});
  const Shape shape{static_cast<int>(control.shape(1)), along_y.rows(), along_x.rows()};
  if (std::min({shape.count, shape.height, shape.width}) < 2)
    throw py::value_error("warping needs at least 2 frames of 2 x 2 pixels");
  return shape;
}

// Allocates a result and lets `kernel` fill it while other Python threads run.
template <class Kernel>
Array filled(const Sizes& sizes, const Kernel& kernel) {
  py::ssize_t count = 1;
  for (const py::ssize_t size : sizes) count *= size;
  auto* memory = new Scratch(count);
  const py::capsule owner(memory, [](void* block) { delete static_cast<Scratch*>(block); });
  {
    py::gil_scoped_release release;
    kernel(memory->get());
  }
  return Array(sizes, memory->get(), owner);
}

}  // namespace

PYBIND11_MODULE(_kernels, m) {
#ifndef _WIN32
  pthread_atfork(nullptr, nullptr, [] { forked = true; });
#endif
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
  m.def("take", [](Array images, std::vector<int> order, float gain) {
    require(images, "images", {static_cast<py::ssize_t>(order.size()), kAny, kAny});
    const Shape s = shape_from(images, 0);
    for (const int k : order)
      if (k < 0 || k >= s.count) throw py::index_error("no such image");
    return filled({s.count, s.height, s.width},
                  [&](float* out) { take(images.data(), s, order.data(), gain, out); });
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

  py::class_<Banded>(m, "Banded").def(py::init([](Array matrix) {
    require(matrix, "matrix", {kAny, kAny});
    return Banded(matrix.data(), matrix.shape(0), matrix.shape(1));
  }));
  m.def("separable", [](Array images, const Banded& along_y, const Banded& along_x) {
    const Sizes leading(images.shape(),
                        images.shape() + std::max<py::ssize_t>(images.ndim() - 2, 0));
    const auto with = [&](int height, int width) {
      Sizes sizes = leading;
      sizes.insert(sizes.end(), {height, width});
      return sizes;
    };
    require(images, "images", with(along_y.columns(), along_x.columns()));
    const int count = images.size() / along_y.columns() / along_x.columns();
    return filled(with(along_y.rows(), along_x.rows()),
                  [&](float* out) { separable(images.data(), count, along_y, along_x, out); });
  });

  m.def("describe", [](Array images, std::array<std::array<int, 2>, kLanes> pairs, bool modified,
                       float scale, float noise_floor) {
    require(images, "images", {kAny, kAny, kAny});
    const Shape s = shape_from(images, 0);
    Offset offsets[kLanes];
    for (int c = 0; c < kLanes; ++c) offsets[c] = {pairs[c][0], pairs[c][1]};
    return filled({s.count, s.height, s.width, kLanes}, [&](float* out) {
      describe(images.data(), s, offsets, {modified, scale, noise_floor}, out);
    });
  });
  m.def("linearise_similarity", [](Array descriptors, Array control, const Banded& along_y,
                                   const Banded& along_x, Optional target, float softness) {
    const Shape s = spline_shape(control, along_y, along_x);
    require(descriptors, "descriptors", {s.count, s.height, s.width, kLanes});
    const float* fixed = optional_data(target, "target", {s.height, s.width, kLanes});
    return filled({5, s.count, divide_up(s.height, kCell), divide_up(s.width, kCell)},
                  [&](float* out) {
                    const Spline spline(control.data(), s.count, along_y, along_x);
                    linearise_similarity(descriptors.data(), spline, fixed, softness, out);
                  });
  });

  m.attr("CELL") = kCell;
  m.attr("MOST_COUPLED_FRAMES") = kMostFrames;
  m.def("linearise_consistency", [](Array frames, Array control, const Banded& along_y,
                                    const Banded& along_x, Optional bases, std::array<float, 3> c) {
    const Shape s = spline_shape(control, along_y, along_x), cells = cells_over(s);
    require(frames, "frames", {s.count, s.height, s.width});
    if (s.count > kMostFrames) throw py::value_error("too many frames to couple");
    const int n = cells.count;
    const float* curves = optional_data(bases, "bases", {kAny, 2, n});
    const int bins = bases ? bases->shape(0) : 0;
    return filled({n * (2 * n + 3), cells.height, cells.width}, [&](float* out) {
      const Spline spline(control.data(), n, along_y, along_x);
      linearise_consistency(frames.data(), spline, curves, bins, {c[0], c[1], c[2]}, out);
    });
  });

  m.def("newton_step", [](Array control, Array gradient, Optional separate, Optional coupled,
                          Array mixing, std::array<float, 3> weights, int iterations) {
    const Shape s = field_shape(control);
    if (s.count > kMostSolvedFrames) throw py::value_error("too many frames to solve for");
    require(gradient, "gradient", {2, s.count, s.height, s.width});
    require(mixing, "mixing", {s.count, s.count});
    const Curvature curvature{
        optional_data(separate, "separate", {3, s.count, s.height, s.width}),
        optional_data(coupled, "coupled", {s.count * (2 * s.count + 1), s.height, s.width})};
    const Penalty penalty{mixing.data(), weights[0], weights[1], weights[2]};
    return filled({2, s.count, s.height, s.width}, [&](float* out) {
      newton_step(control.data(), gradient.data(), s, curvature, penalty, iterations, out);
    });
  });
  m.def("mean_products", [](Array rows) {
    require(rows, "rows", {kAny, kAny});
    const int count = rows.shape(0);
    return filled({count, count},
                  [&](float* out) { mean_products(rows.data(), count, rows.shape(1), out); });
  });
}
