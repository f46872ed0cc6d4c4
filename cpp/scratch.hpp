// Working memory. Fresh pages from the system cost as much as the kernels that fill them, and do
// not scale with threads, so large blocks are kept for the next call.
#pragma once

#include <cstddef>

namespace t1moco {

// `count` floats, aligned for vectors, with arbitrary contents.
class Scratch {
 public:
  explicit Scratch(std::size_t count);
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  float& operator[](std::size_t index) const { return data_[index]; }
  float* get() const { return data_; }

 private:
  std::size_t bytes_;
  float* data_;
};

}  // namespace t1moco
