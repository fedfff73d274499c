// Marks int8 constants that fit in four bits, so that a backend can pack them without reading them.
#pragma once

#include "compiler/ir/constant.h"

namespace rushlight {

/// The same elements, with the promise that each is from -8 to 7.
ConstantPtr as_nibbles(ConstantPtr values);
bool holds_nibbles(const Constant& values);

}  // namespace rushlight
