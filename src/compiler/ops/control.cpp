#include "compiler/ops/control.h"

#include <algorithm>

namespace rushlight {
namespace {

std::vector<Type> types_of(const Values& values) {
  std::vector<Type> types;
  for (const Value value : values) types.push_back(value.type());
  return types;
}

void expect_two_regions(const Node& node, Inference& rules) {
  rules.expect(node.regions.size() == 2, "two regions");
  for (const GraphPtr& region : node.regions) {
    rules.expect(types_of(region->inputs()) == types_of(node.inputs),
                 "regions that take its operands");
  }
}

std::vector<Type> infer_item(const Node& node, Inference& rules) {
  rules.expect_inputs(1, 1);
  const Symbol* symbol = node.get<SymInt>("symbol").as_symbol();
  rules.expect(symbol != nullptr && symbol->stage > 0, "a symbol that depends on data");
  rules.expect(!is_float(node.inputs[0].dtype()) && node.inputs[0].rank() == 0,
               "an integer scalar");
  return {};
}

std::vector<Type> infer_if(const Node& node, Inference& rules) {
  expect_two_regions(node, rules);
  std::vector<Type> types = types_of(node.regions[0]->outputs());
  rules.expect(types == types_of(node.regions[1]->outputs()), "branches with results of one type");
  return types;
}

std::vector<Type> infer_while(const Node& node, Inference& rules) {
  expect_two_regions(node, rules);
  rules.expect(types_of(node.regions[0]->outputs()) == std::vector<Type>{{DType::kBool, {}}},
               "a condition that is one bool");
  std::vector<Type> types = types_of(node.regions[1]->outputs());
  const std::vector<Type> initial = types_of(node.inputs);
  rules.expect(
      types.size() <= initial.size() && std::equal(types.begin(), types.end(), initial.begin()),
      "a body that keeps the types of what it carries");
  return types;
}

}  // namespace

const OpDef kItem = {
    .name = "item",
    .attributes = {{"symbol", AttributeKind::kInteger}},
    .infer = infer_item,
    .has_effect = true,
};

const OpDef kIf = {
    .name = "if",
    .attributes = {{"condition", AttributeKind::kInteger}},
    .infer = infer_if,
};

const OpDef kWhile = {.name = "while", .infer = infer_while};

}  // namespace rushlight
