// Choosing scales for runs of weights, and rounding them.
#pragma once

#include <cstdint>
#include <span>

namespace rushlight {

/// Returns NaN if any value is NaN.
float largest_magnitude(std::span<const float> values);

/// The scale that minimizes the squared error of rounding to -8..7. That range is longer below
/// zero, so if allowed, the scale is negative when the positive values need the extra level more.
template <bool kMayBeNegative = true>
float best_4_bit_scale(std::span<const float> values);

/// For a row in kScaledNibblePanels: sets the multiplier of each group, and returns the row's
/// scale.
float best_multipliers(std::span<const float> row, int8_t* multipliers);

/// Each value's nearest multiple of `scale` from `low` to `high`. A scale of zero gives zeros.
void round_to_integers(std::span<const float> values, float scale, int low, int high,
                       int8_t* integers);

/// The same for one value.
int8_t nearest_integer(float value, float scale, int low, int high);

/// Rounds a few of an output channel's `integers` the other way, within -127 to 127, so that the
/// errors nearly cancel in each run of `taps` and in the whole channel.
///
/// Neighbouring pixels are alike and activations have a mean, so errors of one sign would add up in
/// the sum. Cancelling them needs no data, and hardly increases any weight's own error.
void balance_errors(std::span<const float> values, float scale, int64_t taps, int8_t* integers);

}  // namespace rushlight
