// Marks int8 constants that fit in four bits, so that a backend can pack them without reading them.
#pragma once

#include "compiler/ir/constant.h"

namespace rushlight {

/// The same elements, with the promise that each is from -8 to 7.
ConstantPtr as_nibbles(ConstantPtr values);
bool holds_nibbles(const Constant& values);

/// The factors of a matrix that kScaledNibblePanels can hold: format/panels.h.
struct ScaledNibbles {
  ConstantPtr nibbles;      ///< int8 [N, K], from -8 to 7.
  ConstantPtr multipliers;  ///< int8 [N, groups], stored, and within kMaxMultiplier of 0.
};

/// Each nibble times the multiplier of its group.
ConstantPtr product_of(ScaledNibbles factors);
/// Null unless `product_of` made it.
const ScaledNibbles* factors_of(const Constant& values);

/// The densest layout in which a linear layer's int8 weight can be packed.
Layout densest_layout(const Constant& values);

}  // namespace rushlight
