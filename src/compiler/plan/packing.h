// Fits buffers with known lifetimes into as little memory as it can.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "compiler/ir/sym_int.h"

namespace rushlight {

struct Lifetime {
  int first = 0;
  int last = 0;  ///< Inclusive.
  SymInt bytes;
};

struct Packing {
  std::vector<SymInt> offsets;  ///< Aligned to kAlignment.
  SymInt total;
};

/// Which buffer lies above which is decided at the example sizes. The offsets then follow each
/// call's own sizes, and at any sizes no two buffers that live together overlap.
///
/// Each intermediate offset is passed through `shorten`, which may return a name for it.
Packing pack(std::span<const Lifetime> buffers,
             const std::function<SymInt(const SymInt&)>& shorten);

}  // namespace rushlight
