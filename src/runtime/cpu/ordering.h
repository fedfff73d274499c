// The part of `sort` that all instruction sets share.
#pragma once

#include <cstdint>

#include "format/operands.h"
#include "runtime/cpu/step.h"

namespace rushlight::cpu {

inline constexpr int64_t kMaxCountedKeys = 1024;
/// The arrays of a CountBelow have room for a multiple of this many.
inline constexpr int64_t kCountedBlock = 64;

/// Gives, for each key, the number of smaller ones.
using CountBelow = void(const int32_t* keys, int64_t size, int32_t* counts);

/// `count_below` works on vectors of `lanes` keys, which is at most 16.
Step& plan_sort(const Op::Sort& op, Planner& planner, CountBelow* count_below, int64_t lanes);

}  // namespace rushlight::cpu
