#pragma once

#include "compiler/interchange/network/fused_ops.h"
#include "compiler/interchange/pte/write/contents.h"

namespace rushlight::pte {

/// Why XNNPACK would refuse the op, or empty.
std::string check_xnnpack_support(const network::FusedOp& fused);

/// The call's arguments are the network's inputs, and then its outputs.
XnnpackBlob xnnpack_blob(const network::Network& network);

}  // namespace rushlight::pte
