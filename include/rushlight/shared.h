// Memory that is handed to the compiler, or by it, with whatever keeps it alive.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "rushlight/tensor.h"

namespace rushlight {

/// Bytes that stay valid as long as `owner` is held.
struct SharedBytes {
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;
};

/// A tensor that stays valid as long as `owner` is held.
struct SharedTensor {
  TensorView view;
  std::shared_ptr<const void> owner;
};

}  // namespace rushlight
