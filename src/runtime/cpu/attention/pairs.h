// The operands of attention that may round. A pair is two 16-bit numbers in the place of a float,
// which are neighbours along a product's depth, so one instruction makes two products in a lane.
//
// With AVX-512 BF16 they are bfloat16s, and have no scales. With AVX2 they are int16s, and each
// key, value, query and query's weights has a scale of its own. So a key that is masked costs the
// others no precision. What is not finite, or is beyond 1e18, gets a scale of NaN.
#pragma once

#include "runtime/cpu/attention/tiles.h"
#include "runtime/cpu/step.h"

RUSHLIGHT_BEGIN_ISA

inline constexpr bool kHasPairs = kLanes >= 8;
/// The Extensions that they need.
inline constexpr uint32_t kPairsNeed = kLanes == 16 ? uint32_t{kAvx512Bf16} : 0;

/// Pairs each even column with the next. The rows of `to` must be whole vectors. It may be `from`.
void pair_keys(Matrix<const float> from, int64_t keys, int64_t depth, Matrix<float> to,
               float* scales);
/// Pairs each even row with the next, or the last one with zeros, under the same conditions.
void pair_values(Matrix<const float> from, int64_t keys, int64_t width, Matrix<float> to,
                 float* scales);

/// These pair the rows of a tile in place, and give a scale for each lane.
void pair_queries(float* tile, int64_t depth, int64_t vectors, float* scales);
/// The weights take over the scales of their values.
void pair_weights(float* tile, int64_t keys, int64_t vectors, const float* value_scales,
                  float* scales);

/// Whether some key and query are so long that rounding them may move their score by over 0.01.
bool are_coarse(const float* key_scales, int64_t keys, const float* query_scales, int64_t vectors);

RUSHLIGHT_END_ISA
