// The most multiply-adds that WebAssembly's vectors can do, for the benchmark.
#include <array>

#include "../../web/native/linkage.h"

namespace rushlight::web {

/// Each round is 96 floating-point operations. Its 12 chains are enough to hide their latency.
float RUSHLIGHT_EXPORT(multiply_add)(int rounds, float factor) {
  using Vec = float __attribute__((vector_size(16)));
  std::array<Vec, 12> sums;
  float first = 0;
  for (Vec& sum : sums) sum = Vec{1, 2, 3, 4} + first++;
  const Vec factors = Vec{} + factor;
  for (int round = 0; round < rounds; ++round) {
#pragma GCC unroll 12
    for (Vec& sum : sums) sum = sum * factors + factors;
  }
  Vec total = {};
  for (const Vec& sum : sums) total += sum;
  return total[0] + total[1] + total[2] + total[3];
}

}  // namespace rushlight::web
