// Eight floats at a time, in the compiler's portable vector type: AVX2, SSE2 or NEON as available.
#pragma once

#include <cstdint>
#include <cstring>

namespace t1moco {

constexpr int kLanes = 8;
using Lanes = float __attribute__((vector_size(kLanes * sizeof(float))));
using IntLanes = int32_t __attribute__((vector_size(sizeof(Lanes))));

// Unlike memcpy, a store through this type is known to change only floats.
typedef float UnalignedLanes __attribute__((vector_size(sizeof(Lanes)), aligned(alignof(float))));

inline Lanes load(const float* from) { return *reinterpret_cast<const UnalignedLanes*>(from); }

inline void store(float* to, const Lanes& value) { *reinterpret_cast<UnalignedLanes*>(to) = value; }

inline Lanes absolute(const Lanes& v) { return (Lanes)((IntLanes)v & INT32_MAX); }

template <int... kOrder>
Lanes shuffle(const Lanes& a, const Lanes& b) {
#ifdef __clang__
  return __builtin_shufflevector(a, b, kOrder...);
#else
  return __builtin_shuffle(a, b, IntLanes{kOrder...});
#endif
}

// Lane i of the result is the sum of all lanes of v[i].
inline Lanes sums(const Lanes (&v)[kLanes]) {
  const auto pairs = [](const Lanes& a, const Lanes& b) {
    return shuffle<0, 2, 8, 10, 4, 6, 12, 14>(a, b) + shuffle<1, 3, 9, 11, 5, 7, 13, 15>(a, b);
  };
  const Lanes low = pairs(pairs(v[0], v[1]), pairs(v[2], v[3]));
  const Lanes high = pairs(pairs(v[4], v[5]), pairs(v[6], v[7]));
  return shuffle<0, 1, 2, 3, 8, 9, 10, 11>(low, high) +
         shuffle<4, 5, 6, 7, 12, 13, 14, 15>(low, high);
}

inline int divide_up(int count, int divisor) { return (count + divisor - 1) / divisor; }
inline int round_up(int count, int multiple) { return divide_up(count, multiple) * multiple; }

}  // namespace t1moco
