// Eight floats at a time, in the compiler's portable vector type: AVX2, SSE2 or NEON as available.
#pragma once

#include <cstdint>
#include <cstring>
#include <memory>

namespace t1moco {

constexpr int kLanes = 8;
using Lanes = float __attribute__((vector_size(kLanes * sizeof(float))));
using IntLanes = int32_t __attribute__((vector_size(sizeof(Lanes))));

inline Lanes load(const float* from) {
  Lanes value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

inline void store(float* to, const Lanes& value) { std::memcpy(to, &value, sizeof value); }

inline Lanes absolute(const Lanes& v) { return (Lanes)((IntLanes)v & INT32_MAX); }

inline float sum(const Lanes& v) {
  using Half = float __attribute__((vector_size(sizeof(Lanes) / 2)));
  Half halves[2];
  std::memcpy(halves, &v, sizeof v);
  const Half both = halves[0] + halves[1];
  return (both[0] + both[2]) + (both[1] + both[3]);
}

inline int divide_up(int count, int divisor) { return (count + divisor - 1) / divisor; }
inline int round_up(int count, int multiple) { return divide_up(count, multiple) * multiple; }

// Working memory that is written before it is read, so it is not cleared.
class Scratch {
 public:
  explicit Scratch(std::size_t count) : memory_(new float[count + kLanes]) {
    void* start = memory_.get();
    std::size_t space = (count + kLanes) * sizeof(float);
    data_ = static_cast<float*>(std::align(sizeof(Lanes), count * sizeof(float), start, space));
  }
  float& operator[](std::size_t index) const { return data_[index]; }
  float* get() const { return data_; }

 private:
  std::unique_ptr<float[]> memory_;
  float* data_;
};

}  // namespace t1moco
