#include "compiler/import/aten/sharing.h"

#include <algorithm>

#include "compiler/import/aten/call_structure.h"
#include "compiler/import/aten/formula.h"

namespace rushlight::aten {
namespace {

// The layout that a tensor would have with a size of 1 in `dim`.
Strided with_unit_size(Strided example, int dim) {
  const int64_t size = example.sizes[dim].value();
  const int64_t extent = size * example.strides[dim].value();
  for (SymInt& stride : example.strides) {
    if (extent > 0 && stride.value() % extent == 0) stride = stride.value() / size;
  }
  example.sizes[dim] = 1;
  return example;
}

// A dimension of size 1 has no stride to be in the way, so PyTorch may then not need to copy.
// `are_ones` tells whether the dimensions that `layout` has shrunk are all 1 on a call.
void refuse_unit_sizes(const Call& call, const std::function<bool(const Strided&)>& shares,
                       const Strided& layout, int first_dim, const SymInt& are_ones) {
  if (shares(layout)) {
    return call.require(1 - are_ones,
                        "with a size of 1 PyTorch would not copy this tensor as it did for the "
                        "example, and the model writes to it; call .clone() on the result");
  }
  for (int dim = first_dim; dim < layout.rank(); ++dim) {
    const SymInt is_one = equal(call.self().size(dim), 1);
    if (!is_one.is_constant())
      refuse_unit_sizes(call, shares, with_unit_size(layout, dim), dim + 1, min(are_ones, is_one));
  }
}

bool is_or_holds(const Node& node, const std::set<const Node*>& nodes) {
  return nodes.contains(&node) || std::ranges::any_of(node.inputs, [&](const NamedArgument& input) {
           const auto* inner = std::get_if<std::shared_ptr<const Graph>>(&input.argument.value);
           return inner != nullptr && std::ranges::any_of((*inner)->nodes, [&](const Node& each) {
                    return is_or_holds(each, nodes);
                  });
         });
}

// The tensors that `nodes` compute from. Most ops pass their arguments' order in memory on.
std::set<std::string> ancestors_of(const Graph& graph, const std::set<const Node*>& nodes) {
  std::set<std::string> names;
  const auto is_behind = [&](const std::string& name) {
    return names.contains(name) && graph.tensors.contains(name);
  };
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend() && !nodes.empty(); ++node) {
    if (!is_or_holds(*node, nodes) && std::ranges::none_of(output_names(*node), is_behind))
      continue;
    for (std::string& name : input_names(*node)) names.insert(std::move(name));
  }
  return names;
}

}  // namespace

bool is_aliasing_observable(const Call& call) {
  Sharing& sharing = call.scope().translation().sharing;
  sharing.undecided.insert(&call.node());
  return sharing.observable.contains(&call.node());
}

void require_example_aliasing(const Call& call, const std::function<bool(const Strided&)>& shares) {
  if (!is_aliasing_observable(call)) return;
  call.scope().translation().sharing.stride_readers.insert(&call.node());
  const Strided example = call.eager_layout("self");
  if (!shares(example)) refuse_unit_sizes(call, shares, example, 0, 1);
}

void record_aliasing(Scope& scope, const Node& node, const std::vector<Item>& results) {
  Translation& translation = scope.translation();
  if (!translation.sharing.undecided.contains(&node)) return;
  for (const std::string& name : input_names(node)) {
    const auto* argument = name.empty() ? nullptr : std::get_if<Tensor>(&scope.lookup(name));
    for (const Item& item : results) {
      const auto* result = std::get_if<Tensor>(&item);
      if (argument == nullptr || result == nullptr) continue;
      translation.sharing.pairs.push_back(
          {&node, argument->real, result->real, translation.aliases.access_count()});
    }
  }
}

std::set<const Node*> calls_with_observable_aliasing(const Translation& translation) {
  std::set<const Node*> nodes;
  for (const auto& [node, argument, result, since] : translation.sharing.pairs) {
    if (result->can_observe_aliasing(*argument, since)) nodes.insert(node);
  }
  return nodes;
}

std::string with_fixed_layouts(const Program& program, const Translation& translation) {
  const std::set<std::string> behind =
      ancestors_of(program.graph, translation.sharing.stride_readers);
  std::string structure = program.call_structure;
  for (size_t i = 0; i < program.inputs.size(); ++i) {
    const UserInput& input = program.inputs[i];
    if (input.kind != UserInput::Kind::kTensor) continue;
    if (!input.has_fixed_layout && !behind.contains(input.value_name)) continue;
    const Strided example = example_layout(program.graph.tensors.at(input.value_name));
    const Dims order = example.order();
    fix_layout(structure, i, order, example.permute(order).is_row_major());
  }
  return structure;
}

}  // namespace rushlight::aten
