// 3x3 convolution with a quarter of the multiplications, by Winograd's F(4x4, 3x3).
#pragma once

#include <optional>

#include "runtime/cpu/simd/target.h"
#include "runtime/window.h"

RUSHLIGHT_BEGIN_ISA

/// Empty if the call is left to the direct method: because that is faster, or because a weight
/// is not finite or the transforms overflowed.
std::optional<Status> try_winograd(const Call& call, const ConvAttributes& conv);

RUSHLIGHT_END_ISA
