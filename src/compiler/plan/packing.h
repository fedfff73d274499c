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

/// Gets each intermediate size or offset, and may return a symbol that stands for it.
using Shorten = std::function<SymInt(const SymInt&)>;

struct Slots {
  std::vector<size_t> of_buffer;
  std::vector<SymInt> bytes;
};

/// Less tight than `pack`, but O(n log n), and no two buffers that live together are in one piece
/// of memory: in order of birth, each takes over a slot that is free.
Slots assign_slots(std::span<const Lifetime> buffers, const Shorten& shorten);

/// Which buffer lies above which is decided at the example sizes. The offsets then follow each
/// call's own sizes, and at any sizes no two buffers that live together overlap.
Packing pack(std::span<const Lifetime> buffers, const Shorten& shorten);

}  // namespace rushlight
