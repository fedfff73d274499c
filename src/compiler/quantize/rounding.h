// Choosing scales for runs of weights, and rounding them.
#pragma once

#include <cstdint>
#include <span>

namespace rushlight {

/// NaN if any is.
float largest_magnitude(std::span<const float> values);

/// The scale with which -8 to 7 give the least squared error. There is one more step below zero
/// than above, so if it may be, it is negative where that puts the extra step on the side in need.
template <bool kMayBeNegative = true>
float best_4_bit_scale(std::span<const float> values);

/// Each value's nearest multiple of `scale` from `low` to `high`. A scale of zero gives zeros.
void round_to_steps(std::span<const float> values, float scale, int low, int high, int8_t* steps);

/// Rounds a few of the `steps` of an output channel the other way, within -127 to 127, so that the
/// errors nearly cancel in each run of `taps` and in the whole.
///
/// Neighbouring pixels are alike and activations have a mean, so errors of one sign would add up in
/// the sum. Cancelling them needs no data, and the other way is hardly further.
void balance_errors(std::span<const float> values, float scale, int64_t taps, int8_t* steps);

}  // namespace rushlight
