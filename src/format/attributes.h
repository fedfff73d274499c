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

/// How `grid_sample` weighs the neighbours of a point.
enum class Interpolation : int64_t { kLinear, kNearest, kCubic };

/// How many neighbours that is along each axis.
constexpr int taps_of(Interpolation how) {
  return how == Interpolation::kCubic ? 4 : how == Interpolation::kLinear ? 2 : 1;
}

/// What `grid_sample` finds outside its input.
enum class Beyond : int64_t { kZeros, kBorder, kReflection };

/// What the coordinates of `grid_sample` mean.
enum class GridFrame : int64_t {
  kEdges,    ///< -1 and 1 are the outer edges of the first and last elements.
  kCentres,  ///< -1 and 1 are their centres.
  kIndices,  ///< Element i lies at i.
};

/// What `random` draws.
enum class Distribution : int64_t {
  kBits,     ///< Any int64.
  kUniform,  ///< The highest 24 of those bits, as a float32 below 1.
  kNormal,   ///< The Box-Muller transform of two such floats.
};

/// The most that a window's span, stride, dilation or padding may be.
inline constexpr int64_t kMaxWindowExtent = int64_t{1} << 26;

}  // namespace rushlight
