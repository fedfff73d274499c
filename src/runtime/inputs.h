// Checks a call's inputs against the method's signature.
#pragma once

#include <span>

#include "rushlight/program.h"

namespace rushlight {

/// Checks the count, and each input's dtype, rank and sizes, and writes the sizes that can vary
/// to their registers. Relations between sizes are checked by the method's own instructions.
Status check_inputs(const schema::Method& method, std::span<const TensorView> inputs,
                    std::span<int64_t> registers);

/// For the caller's output buffers, after `check_inputs`.
Status check_buffers(const schema::Method& method, std::span<const TensorView> inputs,
                     std::span<const std::span<std::byte>> buffers);

/// Whether any of the bytes that a checked input spans lie in `memory`.
bool overlaps(const TensorView& input, std::span<const std::byte> memory);

}  // namespace rushlight
