// Defines an op that has a kernel, from its struct in format/operands.h and its type rule.
#pragma once

#include <algorithm>
#include <span>
#include <utility>

#include "compiler/ir/op_def.h"
#include "format/operands.h"

namespace rushlight {

/// Supplies a node's inputs and attributes to an operand struct. Given an OpDef instead, it
/// supplies empty values and records in the OpDef what the struct reads.
class NodeReader {
 public:
  using Tensor = Value;
  using Optional = const Value*;
  using Tensors = std::span<const Value>;
  using Integer = const SymInt&;
  using Integers = std::span<const SymInt>;

  NodeReader(const Node& node) : node_(&node), inputs_(node.inputs) {}
  explicit NodeReader(OpDef& declared) : declared_(&declared) {}

  Tensor input() {
    ++min_inputs_;
    const Value* next = optional_input();
    return next != nullptr ? *next : Value();
  }
  Tensor input_if(bool is_present) { return is_present ? input() : Value(); }
  Optional optional_input() {
    return max_inputs_++ < inputs_.size() ? &inputs_[max_inputs_ - 1] : nullptr;
  }
  Tensors other_inputs() {
    if (declared_ != nullptr) declared_->inputs_before_epilogue = min_inputs_;
    return inputs_.subspan(std::min(std::exchange(max_inputs_, SIZE_MAX), inputs_.size()));
  }
  /// A type rule runs before there are outputs.
  static Tensor output() { return {}; }
  Tensor updated() {
    if (declared_ != nullptr) declared_->updates_first_operand = true;
    return input();
  }

  Integer integer(std::string_view name) { return next<SymInt>(name, AttributeKind::kInteger); }
  int64_t constant(std::string_view name) { return integer(name).value(); }
  bool flag(std::string_view name) { return constant(name) != 0; }
  bool optional_flag(std::string_view name) { return flag(name); }
  Combiner combiner() { return next<Combiner>("combiner", AttributeKind::kCombiner); }
  Integers integers(std::string_view name, size_t /*count*/) { return other_integers(name); }
  Integers other_integers(std::string_view name) {
    return next<Shape>(name, AttributeKind::kIntegers);
  }
  double real(std::string_view name) { return next<double>(name, AttributeKind::kReal); }
  ExpressionView expression() { return next<Expression>("expression", AttributeKind::kExpression); }

  static Integers spatial_sizes(Value tensor) {
    return tensor && tensor.rank() > 2 ? std::span(tensor.shape()).subspan(2) : Integers();
  }

  const Node& node() const { return *node_; }
  void expect_inputs(const Inference& rules) const {
    rules.expect_inputs(min_inputs_, max_inputs_);
  }

 private:
  template <class T>
  const T& next(std::string_view name, AttributeKind kind) {
    static const T kBlank{};
    if (node_ != nullptr) return std::get<T>(node_->attributes[attributes_++]);
    declared_->attributes.push_back({name, kind});
    return kBlank;
  }

  const Node* node_ = nullptr;
  OpDef* declared_ = nullptr;
  std::span<const Value> inputs_;
  size_t min_inputs_ = 0;
  size_t max_inputs_ = 0;
  size_t attributes_ = 0;
};

/// The operands of a node, such as `NodeOp::Conv`.
using NodeOp = operands::Catalog<NodeReader>;

/// `kInfer` takes the `Operands` of a node that has the right number of inputs.
template <class Operands, auto kInfer>
OpDef kernel_op(std::string_view name, Value (*decompose)(const Node& node) = nullptr) {
  const auto infer = [](const Node& node, Inference& rules) -> std::vector<Type> {
    const Operands op{node};
    op.read.expect_inputs(rules);
    return {kInfer(op, rules)};
  };
  OpDef declared = {.name = name, .infer = infer, .decompose = decompose};
  [[maybe_unused]] const Operands blank{NodeReader(declared)};
  return declared;
}

/// For a composite whose kernels give only float32.
inline Value decomposed_unless_float32(Value result) {
  return result.dtype() == DType::kF32 ? result : result.node()->op->decompose(*result.node());
}

}  // namespace rushlight
