// What kernel calls carry as integer attributes. The numbers are stored in files.
#pragma once

#include <cstdint>

namespace rushlight {

/// How `reduce`, `arg_reduce`, `scan`, `scatter` and the pools combine two elements.
enum class Combiner : int64_t {
  kSum,
  kMean,
  kProduct,
  kMax,      ///< A NaN wins.
  kMin,      ///< A NaN wins.
  kReplace,  ///< The later element wins.
};

/// The most that a window's span, stride, dilation or padding may be.
inline constexpr int64_t kMaxWindowExtent = int64_t{1} << 26;

}  // namespace rushlight
