// Choosing scales for runs of weights, and rounding them.
#pragma once

#include <cstdint>
#include <span>

namespace rushlight {

/// NaN if any is.
float largest_magnitude(std::span<const float> values);

/// The scale with which -8 to 7 give the least squared error. There is one more step below zero
/// than above, so it is negative where that puts the extra step on the side that needs it.
float best_4_bit_scale(std::span<const float> values);

/// Each value's nearest multiple of `scale` from `low` to `high`. A scale of zero gives zeros.
void round_to_steps(std::span<const float> values, float scale, int low, int high, int8_t* steps);

}  // namespace rushlight
