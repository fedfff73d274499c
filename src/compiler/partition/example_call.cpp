#include "compiler/partition/example_call.h"

#include <algorithm>

namespace rushlight {

ExampleCall::ExampleCall(const Node& node, int64_t (*size_of)(const SymInt& size))
    : skipped_inputs(node.op->updates_first_operand ? 1 : 0), arguments(node) {
  const auto view_of = [&](Value value) {
    TensorView view = {.dtype = value.dtype(), .rank = value.rank()};
    std::ranges::transform(value.shape(), view.sizes.begin(), size_of);
    view.strides.fill(1);
    return view;
  };
  std::ranges::transform(std::span(node.inputs).subspan(skipped_inputs), std::back_inserter(inputs),
                         view_of);
  std::ranges::transform(node.outputs, std::back_inserter(outputs), view_of);
  std::ranges::transform(arguments.integers, std::back_inserter(integers), size_of);
}

}  // namespace rushlight
