#include "compiler/ir/graph.h"

#include <algorithm>
#include <stdexcept>

#include "compiler/ir/op_def.h"
#include "support/error.h"
#include "support/limits.h"

namespace rushlight {
namespace {

size_t position_of(const OpDef& op, std::string_view name) {
  const auto found = std::ranges::find(op.attributes, name, &AttributeDef::name);
  if (found == op.attributes.end()) {
    throw std::logic_error(fmt::format("{} has no attribute '{}'", op.name, name));
  }
  return static_cast<size_t>(found - op.attributes.begin());
}

}  // namespace

std::string to_string(const Type& type) {
  return fmt::format("{}{}", name_of(type.dtype), to_string(type.shape));
}

const Attribute& Node::attribute(std::string_view name) const {
  return attributes[position_of(*op, name)];
}

void Node::set(std::string_view name, Attribute value) {
  attributes[position_of(*op, name)] = std::move(value);
}

Dims Node::dims(std::string_view name) const {
  const std::vector<int64_t> values = values_of(get<Shape>(name));
  return {values.begin(), values.end()};
}

Value Graph::add_value(Type type, const Node* node) {
  const auto id = static_cast<int>(values_.size());
  values_.push_back({std::move(type), this, node, id});
  return Value(&values_.back());
}

Value Graph::add_input(Type type) {
  return inputs_.emplace_back(add_value(std::move(type), nullptr));
}

const Values& Graph::add(Node node) {
  static const Values kNoResults;
  for (const Value input : node.inputs) {
    if (!input || &input.graph() != this) {
      throw std::logic_error(fmt::format("an operand of {} is not in its graph", node.op->name));
    }
  }
  Inference rules(node);
  std::vector<Type> types = infer_types(node, rules);
  for (const Condition& condition : rules.conditions()) require(condition);
  if (node.is(kCheck)) {
    const auto& holds = node.get<SymInt>("holds");
    if (holds == 0) throw Error(to_string(condition_of(node)));
    if (holds.is_constant() || !checked_.insert(holds).second) return kNoResults;
  }

  if (nodes_.size() == kMaxGraphNodes)
    fail("expected at most {} nodes in a graph, found more", kMaxGraphNodes);
  Node& added = nodes_.emplace_back(std::move(node));
  if (added.source == nullptr) added.source = source_;
  added.outputs.clear();
  for (Type& type : types) added.outputs.push_back(add_value(std::move(type), &added));
  return added.outputs;
}

Value Graph::add(const OpDef& op, Values inputs, std::vector<Attribute> attributes) {
  return add(Node{&op, std::move(inputs), std::move(attributes)}).front();
}

void Graph::require(const Condition& condition) {
  if (condition.holds == 1) return;
  add(Node{&kCheck,
           {},
           {condition.holds, condition.message, condition.values, SymInt(condition.blames_input)}});
}

}  // namespace rushlight
