#pragma once

#include <functional>

#include "compiler/lower/lowered.h"

namespace rushlight {

/// How many bytes a weight takes in the file.
int64_t stored_size(const Weight& weight);

/// Evaluates a weight a block of rows at a time, and hands `consume` its bytes in file order.
void stream_weight(const Weight& weight,
                   const std::function<void(std::span<const std::byte>)>& consume);

}  // namespace rushlight
