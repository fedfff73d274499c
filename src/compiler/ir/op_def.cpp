#include "compiler/ir/op_def.h"

#include <algorithm>

#include "support/error.h"
#include "support/lists.h"

namespace rushlight {

void Inference::expect(bool holds, std::string_view what) const {
  if (holds) return;
  const std::string operands =
      comma_list(node_.inputs, [](Value input) { return to_string(input.type()); });
  fail("{}: expected {}, found ({})", node_.op->name, what, operands);
}

void Inference::expect_inputs(size_t least, size_t most) const {
  if (node_.inputs.size() >= least && node_.inputs.size() <= most) return;
  expect(false, fmt::format("{}{} operands", least == most ? "" : "at least ", least));
}

void Inference::expect_same_dtype(size_t count) const {
  for (size_t i = 1; i < count; ++i) {
    expect(node_.inputs[i].dtype() == node_.inputs[0].dtype(), "operands of one dtype");
  }
}

int Inference::checked_dim() const {
  const int64_t dim = node_.integer("dim");
  expect(dim >= 0 && dim < node_.inputs[0].rank(), "a dim below the rank");
  return static_cast<int>(dim);
}

void Inference::require(const SymInt& holds, std::string_view message, Shape values) {
  if (holds == 1) return;
  Condition condition = {holds, std::string(message), std::move(values)};
  if (holds == 0) throw Error(to_string(condition));
  conditions_.push_back(std::move(condition));
}

void Inference::require_equal(const SymInt& found, const SymInt& expected, std::string_view what) {
  if (found == expected) return;
  require(equal(found, expected),
          fmt::format("{}: expected {} to be {{}}, found {{}}", node_.op->name, what),
          {expected, found});
}

void Inference::require_shape(Value value, const Shape& expected, std::string_view what) {
  if (value.shape() == expected) return;
  expect(value.shape().size() == expected.size(),
         fmt::format("{} of shape {}", what, to_string(expected)));
  for (int dim = 0; dim < value.rank(); ++dim) {
    require_equal(value.size(dim), expected[dim], fmt::format("dimension {} of {}", dim, what));
  }
}

KernelArguments::KernelArguments(const Node& node) {
  for (const Attribute& attribute : node.attributes) {
    if (const auto* integer = std::get_if<SymInt>(&attribute)) {
      integers.push_back(*integer);
    } else if (const auto* list = std::get_if<Shape>(&attribute)) {
      integers.insert(integers.end(), list->begin(), list->end());
    } else if (const auto* combiner = std::get_if<Combiner>(&attribute)) {
      integers.emplace_back(static_cast<int64_t>(*combiner));
    } else if (const auto* real = std::get_if<double>(&attribute)) {
      reals.push_back(*real);
    } else if (const auto* terms = std::get_if<Expression>(&attribute)) {
      expression = *terms;
    }
  }
}

std::vector<Type> infer_types(const Node& node, Inference& rules) {
  const auto has_kind = [](const Attribute& attribute, const AttributeDef& declared) {
    return attribute.index() == static_cast<size_t>(declared.kind);
  };
  rules.expect(std::ranges::equal(node.attributes, node.op->attributes, has_kind),
               "the attributes that it declares");
  std::vector<Type> types = node.op->infer(node, rules);
  for (const Type& type : types) {
    if (type.shape.size() > kMaxRank) {
      fail("{}: expected at most {} dimensions, found {}", node.op->name, kMaxRank,
           to_string(type));
    }
  }
  return types;
}

const OpDef kCheck = {
    .name = "check",
    .attributes = {{"holds", AttributeKind::kInteger},
                   {"message", AttributeKind::kText},
                   {"values", AttributeKind::kIntegers},
                   {"blames_input", AttributeKind::kInteger}},
    .infer =
        [](const Node&, Inference& rules) {
          rules.expect_inputs(0, 0);
          return std::vector<Type>();
        },
    .has_effect = true,
};

Condition condition_of(const Node& check) {
  return {check.get<SymInt>("holds"), check.get<std::string>("message"), check.get<Shape>("values"),
          check.integer("blames_input") != 0};
}

std::string to_string(const Condition& condition) {
  std::string text = condition.message;
  size_t slot = 0;
  for (const SymInt& value : condition.values) {
    slot = text.find("{}", slot);
    if (slot == std::string::npos) break;
    text.replace(slot, 2, to_string(value));
  }
  return text;
}

}  // namespace rushlight
