// The most that this machine can do, for timings to be held against.
#pragma once

#include <string_view>

namespace rushlight::cli {

/// All are a second. A multiply-add counts as two operations.
struct Limits {
  double flops = 0;
  /// int8 products, summed with no saturation.
  double integer_ops = 0;
  /// Bytes read from main memory.
  double bandwidth = 0;
};

/// Takes most of a second. `isa` is one of available_isas().
Limits measure_limits(std::string_view isa, int threads);

}  // namespace rushlight::cli
