#include "compiler/lower/demands.h"

#include <algorithm>

#include "compiler/ops/assembly.h"
#include "compiler/ops/integer.h"
#include "compiler/ops/interpolation.h"

namespace rushlight {
namespace {

Dims order_wanted_of(const Node& node, size_t input, const Dims& result_order,
                     const std::optional<KernelChoice>& kernel) {
  const int rank = node.inputs[input].rank();
  if (node.is(kReshape)) return order_before_reshape(node, result_order);
  if (node.is(kAsStrided)) return row_major(rank);
  if (node.is(kPermute))
    return result_order.empty() ? Dims() : permuted(node.dims("order"), result_order);
  if (kernel && input < kernel->unit_dims.size() && kernel->unit_dims[input] != kAnyStrides) {
    return with_innermost(rank, kernel->unit_dims[input]);
  }
  const bool passes_order_on = node.is(kMap) || node.is(kLookup) || node.is(kSlice) ||
                               node.is(kConcat) || node.is(kTransfer) || node.is(kResample) ||
                               node.op->updates_first_operand;
  return passes_order_on && std::ssize(result_order) == rank ? result_order : Dims();
}

// Parts are written before the concatenation's own checks run, so no size may be read later.
void offer_slots(const Node& concat, std::vector<Demand>& demands) {
  const auto waits_for_data = [](Value part) {
    return std::ranges::any_of(part.shape(), [](const SymInt& size) { return size.stage() > 0; });
  };
  if (std::ranges::any_of(concat.inputs, waits_for_data)) return;
  SymInt start;
  for (const Value part : concat.inputs) {
    if (with_size(concat.outputs[0].shape(), concat.dim(), part.size(concat.dim())) ==
        part.shape()) {
      demands[part.id()].concat = &concat;
      demands[part.id()].concat_start = start;
    }
    start = start + part.size(concat.dim());
  }
}

// The operands whose memory the node's result may take over.
std::span<const Value> computed_in_place_of(const Node& node) {
  if (node.is(kMap)) return node.inputs;
  const bool keeps_first = node.op->updates_first_operand || node.is(kReshape) || node.is(kPermute);
  return std::span(node.inputs).first(keeps_first ? 1 : 0);
}

}  // namespace

Dims order_before_reshape(const Node& node, const Dims& wanted) {
  const Shape& before = node.inputs[0].shape();
  const Shape& after = node.outputs[0].shape();
  const Dims plain = row_major(node.inputs[0].rank());
  if (!wanted.empty()) {
    const std::optional<Strided> layout = Strided::dense(after, wanted).reshape(before);
    return layout ? layout->order() : plain;
  }
  // One that only splits dimensions is a view in any order; the reverse order is the hardest.
  const Dims reversed(plain.rbegin(), plain.rend());
  return Strided::dense(before, reversed).reshape(after) ? Dims() : plain;
}

std::vector<Demand> find_demands(const Graph& graph, const Sides& sides) {
  std::vector<Demand> demands(graph.value_count());
  auto position = static_cast<int>(graph.nodes().size());
  for (size_t i = 0; i < graph.outputs().size(); ++i) {
    const Value output = graph.outputs()[i];
    demands[output.id()] = {.last_use = position,
                            .order = row_major(output.rank()),
                            .becomes_output = static_cast<int>(i)};
  }
  while (position-- > 0) {
    const Node& node = graph.nodes()[position];
    const Demand result = node.outputs.empty() ? Demand() : demands[node.outputs[0].id()];
    const std::optional<KernelChoice> kernel = sides.kernels_of(node).choose(node);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      Demand& demand = demands[node.inputs[i].id()];
      demand.last_use = std::max(demand.last_use, position);
      // Copying a slice costs less than copying the whole for another reader.
      if (node.is(kSlice) && !demand.order.empty()) continue;
      if (Dims order = order_wanted_of(node, i, result.order, kernel); !order.empty())
        demand.order = std::move(order);
    }
    if (node.is(kConcat)) offer_slots(node, demands);
    for (const Value input : computed_in_place_of(node)) {
      int& output = demands[input.id()].becomes_output;
      output = std::max(output, result.becomes_output);
    }
  }
  return demands;
}

}  // namespace rushlight
