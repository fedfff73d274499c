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

/// Uses more memory than `pack`, but takes O(n log n) time, and never puts two buffers that are
/// live together in one allocation. In order of first use, each buffer takes a free slot.
Slots assign_slots(std::span<const Lifetime> buffers, const Shorten& shorten);

/// The buffers' order in the arena is decided at the example sizes. The offsets are expressions of
/// each call's sizes, and buffers that are live together never overlap at any sizes.
Packing pack(std::span<const Lifetime> buffers, const Shorten& shorten);

}  // namespace rushlight
