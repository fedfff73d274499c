// Lifts what a delegate would run back into a method's graph.
#pragma once

#include "compiler/interchange/network/network.h"
#include "compiler/interchange/pte/read/slots.h"

namespace rushlight::pte {

/// `arguments` are the call's slots. Throws Error for a delegate that holds a vendor's binary.
void read_delegate_call(const Container& container, const pte_schema::Delegate& delegate,
                        const std::vector<int>& arguments, const SourceLocation& source,
                        Slots& slots);

struct XnnpackNetwork {
  network::Network network;
  /// For each of the network's inputs and outputs, its position among the call's slots.
  std::vector<uint32_t> input_positions;
  std::vector<uint32_t> output_positions;
};

XnnpackNetwork read_xnnpack(const Container& container, const Blob& blob);

void read_vulkan(const Container& container, const Blob& blob, const std::vector<int>& arguments,
                 const SourceLocation& source, Slots& slots);

}  // namespace rushlight::pte
