// The passes that save memory traffic by fusing elementwise ops into their producers.
#include <algorithm>
#include <ranges>

#include "compiler/ir/rewrite.h"
#include "compiler/ops/assembly.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/spatial.h"
#include "compiler/passes/passes.h"

namespace rushlight {
namespace {

bool takes_epilogue(Value x) {
  return x.node() != nullptr && x.node()->op->inputs_before_epilogue > 0 &&
         !x.node()->is(kTransposedConv);
}

// A tensor is quantized so as to be stored in int8, which fusing with its reader would undo.
bool is_fusable_map(Value x) {
  return x.made_by(kMap) != nullptr &&
         x.node()->get<Expression>("expression").back().op != ScalarOp::kQuantize;
}

// Adds a node's expression to `builder`, with `leaf` giving the term for each of its inputs.
int splice(ExpressionBuilder& builder, const Node& map, const std::function<int(Value)>& leaf) {
  std::vector<int> leaves;
  for (const Value input : map.inputs) leaves.push_back(leaf(input));
  return builder.splice(map.get<Expression>("expression"), leaves, map.get<Shape>("sizes"));
}

BoundExpression with_producers(const Node& map, const Values& inlined) {
  ExpressionBuilder builder;
  const auto element = [&](Value x) { return builder.element(x); };
  return builder.finish(splice(builder, map, [&](Value x) {
    return std::ranges::count(inlined, x) > 0 ? splice(builder, *x.node(), element) : element(x);
  }));
}

// Whether the map that makes `x` is better off as the epilogue of the one layer that it reads. In
// the epilogue of a later layer, it would have to go through the evaluator.
bool belongs_to_earlier_layer(const Site& site, Value x) {
  const Values& operands = x.node()->inputs;
  const auto is_free_layer = [&](Value y) { return takes_epilogue(y) && site.is_used_once(y); };
  return operands.size() == 1 && is_free_layer(operands[0]) &&
         std::ranges::any_of(site.node.inputs, [&](Value other) {
           return is_free_layer(other) && other.id() > operands[0].id();
         });
}

Value fuse_map(const Site& site) {
  const Node& node = site.node;
  if (!node.is(kMap) || node.inputs.empty()) return {};
  // Even with nothing inlined, operands that have been folded to scalars join the expression.
  BoundExpression best = with_producers(node, {});
  Values inlined;
  for (const Value input : node.inputs) {
    if (!is_fusable_map(input) || !site.is_used_once(input) ||
        belongs_to_earlier_layer(site, input))
      continue;
    inlined.push_back(input);
    BoundExpression fused = with_producers(node, inlined);
    if (fused.fits()) {
      best = std::move(fused);
    } else {
      inlined.pop_back();
    }
  }
  return best.fits() ? map(site.graph, best, node.inputs[0].shape()) : Value();
}

Value fuse_epilogue(const Site& site) {
  const Node& node = site.node;
  if (!node.is(kMap)) return {};
  // The latest producer, since waiting for the other operands delays it least.
  Value result;
  for (const Value input : node.inputs) {
    if (takes_epilogue(input) && site.is_used_once(input) &&
        (!result || input.id() > result.id()) &&
        input.node()->get<Expression>("expression").empty()) {
      result = input;
    }
  }
  if (!result) return {};
  // A kernel finishes its tile in the dtype of its sums, or in int8 if that is what it reads.
  const auto& terms = node.get<Expression>("expression");
  const auto is_wider = [&](const Term& term) {
    return is_float(term.dtype) && term.dtype > result.dtype();
  };
  const bool requantizes =
      terms.back().op == ScalarOp::kQuantize && result.node()->inputs[0].dtype() == DType::kI8;
  if ((terms.back().dtype != result.dtype() && !requantizes) ||
      std::ranges::any_of(terms, is_wider)) {
    return {};
  }

  ExpressionBuilder builder;
  builder.input(result);
  const BoundExpression epilogue =
      builder.finish(splice(builder, node, [&](Value x) { return builder.input(x); }), 1);
  Node fused = *result.node();
  fused.inputs.insert(fused.inputs.end(), epilogue.inputs.begin() + 1, epilogue.inputs.end());
  fused.set("expression", epilogue.terms);
  fused.set("sizes", epilogue.sizes);
  return site.graph.add(std::move(fused)).front();
}

bool changes_only_unit_dims(const Node& reshape) {
  Shape before = reshape.inputs[0].shape();
  Shape after = reshape.get<Shape>("shape");
  std::erase(before, SymInt(1));
  std::erase(after, SymInt(1));
  return before == after;
}

// The views from `x` back to a producer that `map` could fuse with, outermost first. Empty if
// there is none, or if undoing the views might mean copying another operand.
std::vector<const Node*> views_to_producer(const Site& site, Value x) {
  constexpr size_t kMaxViews = 4;
  std::vector<const Node*> views;
  for (; site.is_used_once(x) && views.size() <= kMaxViews; x = views.back()->inputs[0]) {
    if (takes_epilogue(x) || (is_fusable_map(x) && !x.node()->inputs.empty())) return views;
    const bool is_free_reshape =
        x.made_by(kReshape) != nullptr &&
        (site.node.inputs.size() == 1 || changes_only_unit_dims(*x.node()));
    if (x.made_by(kPermute) == nullptr && !is_free_reshape) break;
    views.push_back(x.node());
  }
  return {};
}

Value undo(const Node& view, Value x) {
  return view.is(kPermute) ? permute(x, inverse(view.dims("order")))
                           : reshape(x, view.inputs[0].shape());
}

Value redo(const Node& view, Value x) {
  return view.is(kPermute) ? permute(x, view.dims("order")) : reshape(x, view.get<Shape>("shape"));
}

// Whether `x` has only elements of layers that take an epilogue, through views and concatenations.
bool is_made_of_layers(const Site& site, Value x, int budget = 8) {  // NOLINT(misc-no-recursion)
  const Node* node = x.node();
  if (node == nullptr || !site.is_used_once(x) || budget == 0) return false;
  if (takes_epilogue(x)) return true;
  const bool moves =
      node->is(kConcat) || node->is(kSlice) || node->is(kPermute) || node->is(kReshape);
  return moves && std::ranges::all_of(node->inputs, [&](Value input) {
           return is_made_of_layers(site, input, budget - 1);
         });
}

// Applies a map of one operand to each of those layers.
Value map_layers(const Site& site, Value x) {  // NOLINT(misc-no-recursion)
  const bool is_layer = takes_epilogue(x);
  Node copy = is_layer ? site.node : *x.node();
  for (Value& input : copy.inputs) input = is_layer ? x : map_layers(site, input);
  return site.graph.add(std::move(copy)).front();
}

Value hoist_map(const Site& site) {
  if (!site.node.is(kMap)) return {};
  const auto is_adjacent = [&](Value x) { return takes_epilogue(x) && site.is_used_once(x); };
  if (std::ranges::any_of(site.node.inputs, is_adjacent)) return {};
  for (const Value operand : site.node.inputs) {
    const std::vector<const Node*> views = views_to_producer(site, operand);
    if (views.empty()) continue;
    Node hoisted = site.node;
    for (Value& input : hoisted.inputs) {
      if (input == operand) {
        input = views.back()->inputs[0];
        continue;
      }
      for (const Node* view : views) input = undo(*view, input);
    }
    Value result = site.graph.add(std::move(hoisted)).front();
    for (const Node* view : std::views::reverse(views)) result = redo(*view, result);
    return result;
  }
  const bool is_unary = site.node.inputs.size() == 1 && is_float(site.node.inputs[0].dtype()) &&
                        is_float(site.original.outputs[0].dtype());
  return is_unary && is_made_of_layers(site, site.node.inputs[0])
             ? map_layers(site, site.node.inputs[0])
             : Value();
}

Value narrow_map(const Site& site) {
  // A step of its own must save more than it costs.
  constexpr int64_t kMinRepeats = 8;
  constexpr int64_t kMinElements = 16'384;
  if (!site.node.is(kMap) || site.node.inputs.empty()) return {};
  const Shape& whole = site.node.inputs[0].shape();
  if (product(whole).example() < kMinElements) return {};
  Node narrow = site.node;
  Shape shape(whole.size(), 1);
  for (Value& input : narrow.inputs) {
    input = unbroadcast(input);
    shape = broadcast_shapes(shape, input.shape());
  }
  if (product(shape).example() * kMinRepeats > product(whole).example()) return {};
  for (Value& input : narrow.inputs) input = expand(input, shape);
  return expand(site.graph.add(std::move(narrow)).front(), whole);
}

}  // namespace

GraphPtr narrow_maps(const Graph& graph) { return rewrite(graph, narrow_map); }
GraphPtr hoist_maps(const Graph& graph) { return rewrite(graph, hoist_map); }
GraphPtr fuse_maps(const Graph& graph) { return rewrite(graph, fuse_map); }
GraphPtr fuse_epilogues(const Graph& graph) { return rewrite(graph, fuse_epilogue); }

}  // namespace rushlight
