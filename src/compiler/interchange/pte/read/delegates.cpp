#include "compiler/interchange/pte/read/delegates.h"

#include "compiler/import/aten/call.h"
#include "compiler/interchange/network/network.h"
#include "compiler/interchange/schemas/executorch.h"

namespace rushlight::pte {
namespace {

// XNNPACK sees each tensor with its dimensions in their order in memory.
struct XnnpackCall {
  network::Network network;
  std::vector<Dims> input_orders;
  std::vector<Dims> output_orders;

  aten::Outputs translate(const aten::Call& call) const {
    Values inputs = call.tensors("inputs");
    for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = permute(inputs[i], input_orders[i]);
    Values outputs = network::lift(network, call.graph(), inputs);
    for (size_t i = 0; i < outputs.size(); ++i) {
      // XNNPACK has no tensors of rank 0.
      const Value x = output_orders[i].empty() ? reshape(outputs[i], {}) : outputs[i];
      if (x.shape().size() != output_orders[i].size())
        fail("expected a result of rank {}, found {}", output_orders[i].size(), x.rank());
      outputs[i] = cast(permute(x, inverse(output_orders[i])), call.result_dtype(i));
    }
    return outputs;
  }
};

void add_xnnpack_call(XnnpackNetwork blob, const std::vector<int>& arguments,
                      const SourceLocation& source, Slots& slots) {
  const auto call = std::make_shared<XnnpackCall>(XnnpackCall{std::move(blob.network)});
  const auto slot_at = [&](uint32_t position) {
    if (position >= arguments.size()) fail_damaged("a delegate is called with too few arguments");
    return arguments[position];
  };
  Arguments inputs;
  for (const uint32_t position : blob.input_positions) {
    call->input_orders.push_back(slots.order_of(slot_at(position)));
    inputs.push_back(slots.read(slot_at(position)));
  }
  Arguments outputs;
  for (const uint32_t position : blob.output_positions) {
    call->output_orders.push_back(slots.order_of(slot_at(position)));
    outputs.push_back(slots.write(slot_at(position)));
  }
  const aten::OpRow row = {"delegate::xnnpack(inputs)",
                           [call](aten::Call& c) { return call->translate(c); }};
  slots.add({std::string(executorch::kXnnpackBackend),
             {{"inputs", {inputs}}},
             outputs,
             source,
             std::make_shared<const aten::Op>(aten::parse_row(row))});
}

}  // namespace

void read_delegate_call(const Container& container, const pte_schema::Delegate& delegate,
                        const std::vector<int>& arguments, const SourceLocation& source,
                        Slots& slots) {
  const std::string backend = string_in(delegate.backend());
  with_context(fmt::format("{} calls the delegate {}", source.line, backend), [&] {
    if (backend == executorch::kXnnpackBackend) {
      add_xnnpack_call(read_xnnpack(container, container.blob_of(delegate, "XH00")), arguments,
                       source, slots);
    } else if (backend == executorch::kVulkanBackend) {
      read_vulkan(container, container.blob_of(delegate, "VH00"), arguments, source, slots);
    } else {
      fail(
          "its part of the model is in a form that only its vendor's runtime can read; compile "
          "the .pt2 that the file was made from");
    }
  });
}

}  // namespace rushlight::pte
