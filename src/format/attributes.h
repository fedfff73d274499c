// Enumerations that kernel calls carry as integer attributes. The numbers are stored in files.
#pragma once

#include <cstdint>

namespace rushlight {

/// How `reduce`, `arg_reduce`, `scan`, `scatter` and the pools join two elements.
enum class Combiner : int64_t {
  kSum,
  kMean,
  kProduct,
  kMax,      ///< A NaN wins.
  kMin,      ///< A NaN wins.
  kReplace,  ///< The later element wins.
};

}  // namespace rushlight
