#include "compiler/import/pt2/vmap.h"

#include <algorithm>
#include <iterator>
#include <set>
#include <span>
#include <utility>

#include "compiler/import/aten/scope.h"

namespace rushlight::pt2 {
namespace {

using NodeSpan = std::span<const aten::Node>;

bool calls_functorch(const aten::Node& node, std::string_view function) {
  constexpr std::string_view kPrefix = "torch._functorch.predispatch.";
  return node.target.starts_with(kPrefix) &&
         std::string_view(node.target).substr(kPrefix.size()) == function;
}

int nesting_change(const aten::Node& node) {
  if (calls_functorch(node, "_vmap_increment_nesting")) return 1;
  return calls_functorch(node, "_vmap_decrement_nesting") ? -1 : 0;
}

// The nodes up to the end of the vmap that the first one enters, or none.
NodeSpan leading_vmap(NodeSpan nodes) {
  if (nesting_change(nodes[0]) != 1 || nodes[0].inputs.size() != 2) return {};
  // A loop would not give each example the same random numbers.
  const auto* randomness = std::get_if<std::string>(&nodes[0].inputs[1].argument.value);
  if (randomness == nullptr || *randomness == "same") return {};
  int depth = 0;
  for (size_t i = 0; i < nodes.size() && depth <= kMaxRank; ++i) {
    depth += nesting_change(nodes[i]);
    if (depth == 0) return nodes.first(i + 1);
  }
  return {};
}

// Copies what `from` records of a value.
void copy_record(const std::string& name, const aten::Graph& from, aten::Graph& to) {
  if (const auto found = from.tensors.find(name); found != from.tensors.end())
    to.tensors.insert(*found);
  if (const auto found = from.integers.find(name); found != from.integers.end())
    to.integers.insert(*found);
}

aten::Node outlined_vmap(NodeSpan run, const aten::Graph& outer) {
  aten::Node call = {.target = "torch.vmap", .source = run[0].source};
  aten::Graph body;
  std::vector<aten::Argument> batched, others, in_dims, out_dims;
  std::set<std::string> known = {""};
  int depth = 0;
  for (const aten::Node& node : run.subspan(1, run.size() - 2)) {
    depth += nesting_change(node);
    const bool is_own = depth == 0 && node.outputs.size() == 1;
    if (is_own && calls_functorch(node, "_add_batch_dim") && node.inputs.size() == 3) {
      batched.push_back(node.inputs[0].argument);
      in_dims.push_back(node.inputs[1].argument);
      body.inputs.push_back(node.outputs[0]);
      std::ranges::copy(output_names(node), std::inserter(known, known.end()));
      continue;
    }
    const bool leaves =
        is_own && calls_functorch(node, "_remove_batch_dim") && node.inputs.size() == 4;
    for (const std::string& name : leaves ? names_in(node.inputs[0].argument) : input_names(node)) {
      if (known.insert(name).second) others.push_back({aten::Reference{name}});
    }
    if (leaves) {
      body.outputs.push_back(node.inputs[0].argument);
      out_dims.push_back(node.inputs[3].argument);
      call.outputs.push_back(node.outputs[0]);
    } else {
      body.nodes.push_back(node);
      std::ranges::copy(output_names(node), std::inserter(known, known.end()));
    }
  }
  body.inputs.insert(body.inputs.end(), others.begin(), others.end());
  for (const std::string& name : known) copy_record(name, outer, body);
  call.inputs = {{"", {std::make_shared<const aten::Graph>(with_vmaps_outlined(std::move(body)))}},
                 {"", {batched}},
                 {"", {others}},
                 {"", {in_dims}},
                 {"", {out_dims}}};
  return call;
}

}  // namespace

aten::Graph with_vmaps_outlined(aten::Graph graph) {
  std::vector<aten::Node> old = std::exchange(graph.nodes, {});
  graph.nodes.reserve(old.size());
  for (size_t i = 0; i < old.size();) {
    const NodeSpan run = leading_vmap(NodeSpan(old).subspan(i));
    if (!run.empty()) {
      graph.nodes.push_back(outlined_vmap(run, graph));
    } else if (!calls_functorch(old[i], "lazy_load_decompositions")) {
      graph.nodes.push_back(std::move(old[i]));
    }
    i += std::max<size_t>(run.size(), 1);
  }
  return graph;
}

}  // namespace rushlight::pt2
