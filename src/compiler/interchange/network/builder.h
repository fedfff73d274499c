// Makes a network of units. Each tensor stays in the order of dimensions that its producer gave it,
// and is transposed only where a reader needs another.
#pragma once

#include <span>

#include "compiler/interchange/network/units.h"

namespace rushlight::network {

struct BuildOptions {
  /// If false, a network takes and gives tensors in whichever order saves it a transposition.
  bool has_row_major_borders = true;
  /// If false, the constants that are not weights become inputs.
  bool holds_all_constants = true;
  size_t most_joined = SIZE_MAX;  ///< By one concatenation.
};

/// The network's tensor is `permute(value, order)`, or else the constant.
struct Border {
  Value value;
  Dims order;
  ConstantPtr constant;
};

struct Region {
  Network network;
  std::vector<Border> inputs;
  std::vector<Border> outputs;
};

Region build(std::span<const Unit* const> units, const Values& outputs,
             const BuildOptions& options);

}  // namespace rushlight::network
