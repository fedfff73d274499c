// Everything that the compiler knows of one op. The ops are defined in compiler/ops/. The operands
// and attributes of those that have kernels are documented in format/operands.h.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "compiler/ir/graph.h"

namespace rushlight {

/// In the order of Attribute's alternatives.
enum class AttributeKind : uint8_t {
  kInteger,
  kIntegers,
  kReal,
  kCombiner,
  kExpression,
  kTensor,
  kText,
};

struct AttributeDef {
  std::string_view name;
  AttributeKind kind;
};

/// What an op's type rule uses to state its preconditions. Each method throws Error if one is sure
/// to fail, and otherwise records what remains to be checked at run time.
class Inference {
 public:
  explicit Inference(const Node& node) : node_(node) {}

  /// For what is always known at compile time, such as ranks and dtypes.
  void expect(bool holds, std::string_view what) const;
  void expect_inputs(size_t least, size_t most) const;
  /// That the first `count` inputs have one dtype.
  void expect_same_dtype(size_t count) const;
  /// The "dim" attribute, checked against the first input's rank.
  int checked_dim() const;

  void require(const SymInt& holds, std::string_view message, Shape values = {});
  void require_equal(const SymInt& found, const SymInt& expected, std::string_view what);
  void require_shape(Value value, const Shape& expected, std::string_view what);

  const std::vector<Condition>& conditions() const { return conditions_; }

 private:
  const Node& node_;
  std::vector<Condition> conditions_;
};

/// An op that is neither a view nor handled by lowering itself runs as the kernel of its name, and
/// is made by `kernel_op` from its operands in format/operands.h.
struct OpDef {
  std::string_view name;
  std::vector<AttributeDef> attributes;
  /// Checks the operands and gives the types of the results.
  std::vector<Type> (*infer)(const Node& node, Inference& rules) = nullptr;
  /// For a view: the result's place in its operand's memory. None if the operand must first be
  /// made row-major.
  std::optional<Strided> (*view)(const Node& node, const Strided& operand) = nullptr;
  /// For a composite: its definition in simpler ops, added to the graph of its inputs.
  Value (*decompose)(const Node& node) = nullptr;
  /// Only for an op with an epilogue; see ops/epilogue.h.
  size_t inputs_before_epilogue = 0;
  /// It stays even if nothing reads its results.
  bool has_effect = false;
  /// Equal operands may give different results, so it is neither folded nor merged.
  bool is_random = false;
  /// The result is the first operand with some elements changed. The kernel does not get that
  /// operand: it gets the result, already holding it.
  bool updates_first_operand = false;
};

/// A node's attributes as its kernel takes them: the integers, lists and combiners in order, and
/// the reals in order.
struct KernelArguments {
  KernelArguments() = default;
  explicit KernelArguments(const Node& node);

  Shape integers;
  std::vector<double> reals;
  Expression expression;
};

/// The types of a node's results. The conditions that it needs are left in `rules`.
std::vector<Type> infer_types(const Node& node, Inference& rules);

/// Checks a condition at run time. Graph::require adds it.
/// Attributes: holds, message, values, blames_input.
extern const OpDef kCheck;
Condition condition_of(const Node& check);
/// The message with its values filled in.
std::string to_string(const Condition& condition);

}  // namespace rushlight
