#include "compiler/ir/rewrite.h"

#include <algorithm>
#include <ranges>

#include "compiler/ir/op_def.h"
#include "support/error.h"

namespace rushlight {
namespace {

class Rewriter {
 public:
  explicit Rewriter(const Rule& rule) : rule_(rule) {}

  GraphPtr run(const Graph& old) {
    auto graph = std::make_shared<Graph>();
    const std::vector<int> uses = count_uses(old);
    Values replacements(old.value_count());
    std::vector<int> readers;
    const auto bind = [&](Value from, Value to) {
      replacements[from.id()] = to;
      readers.resize(graph->value_count());
      readers[to.id()] += uses[from.id()];
    };
    const auto replaced = [&](Values values) {
      for (Value& value : values) value = replacements[value.id()];
      return values;
    };

    for (const Value input : old.inputs()) {
      Type type = input.type();
      update(type.shape);
      bind(input, graph->add_input(std::move(type)));
    }
    for (const Node& node : old.nodes()) {
      if (!is_live(node, uses)) continue;
      graph->set_source(node.source);
      Site site = {draft(node, replaced(node.inputs)), node, *graph, substitutions_, readers};
      const Values results = apply(site);
      for (size_t i = 0; i < node.outputs.size(); ++i) bind(node.outputs[i], results.at(i));
    }
    graph->set_outputs(replaced(old.outputs()));
    return graph;
  }

 private:
  Node draft(const Node& node, Values inputs) {
    Node result = {node.op, std::move(inputs), node.attributes};
    for (Attribute& attribute : result.attributes) {
      if (auto* integer = std::get_if<SymInt>(&attribute)) update(*integer);
      if (auto* list = std::get_if<Shape>(&attribute)) update(*list);
    }
    for (const GraphPtr& region : node.regions) result.regions.push_back(run(*region));
    return result;
  }

  Values apply(Site& site) const {
    try {
      std::optional<Values> results = rule_(site).results;
      if (results) return std::move(*results);
      return site.graph.add(std::move(site.node));
    } catch (const Error& error) {
      fail("{} ({})", error.what(), describe(*site.original.source));
    }
  }

  void update(SymInt& value) const {
    if (substitutions_.empty() || value.is_constant()) return;
    value = substitute(value, [&](const Symbol& symbol) -> std::optional<SymInt> {
      const auto found = substitutions_.find(symbol.name);
      return found == substitutions_.end() ? std::nullopt : std::optional(found->second);
    });
  }

  void update(Shape& shape) const {
    for (SymInt& size : shape) update(size);
  }

  const Rule& rule_;
  Substitutions substitutions_;
};

}  // namespace

bool has_effect(const Node& node) {
  return node.op->has_effect || std::ranges::any_of(node.regions, [](const GraphPtr& region) {
           return std::ranges::any_of(region->nodes(), has_effect);
         });
}

bool is_live(const Node& node, const std::vector<int>& uses) {
  return std::ranges::any_of(node.outputs, [&](Value value) { return uses[value.id()] > 0; }) ||
         has_effect(node);
}

std::vector<int> count_uses(const Graph& graph) {
  std::vector<int> uses(graph.value_count());
  for (const Value output : graph.outputs()) ++uses[output.id()];
  for (const Node& node : std::views::reverse(graph.nodes())) {
    if (!is_live(node, uses)) continue;
    for (const Value input : node.inputs) ++uses[input.id()];
  }
  return uses;
}

GraphPtr rewrite(const Graph& graph, const Rule& rule) { return Rewriter(rule).run(graph); }

}  // namespace rushlight
