#pragma once

#include "compiler/interchange/network/units.h"
#include "compiler/interchange/pte/write/contents.h"

namespace rushlight::pte {

/// Why XNNPACK would refuse the unit, or empty.
std::string xnnpack_obstacle(const network::Unit& unit);

/// The call's arguments are the network's inputs, and then its outputs.
XnnpackBlob xnnpack_blob(const network::Network& network);

}  // namespace rushlight::pte
