#include "compiler/ops/recurrence.h"

#include "compiler/ops/elementwise.h"
#include "compiler/ops/epilogue.h"

namespace rushlight {
namespace {

std::vector<Type> infer_recurrence(const Node& node, Inference& rules) {
  rules.expect_inputs(4, 5);
  rules.expect_same_dtype(node.inputs.size());
  const Value x = node.inputs[0];
  const Value weight = node.inputs[1];
  const auto cell = static_cast<Cell>(node.integer("cell"));
  const bool projects = node.inputs.size() == 5;
  rules.expect(is_float(x.dtype()) && x.rank() == 3 && weight.rank() == 2,
               "float gate inputs [T, B, G] and a weight [G, P]");
  rules.expect(cell >= Cell::kTanh && cell <= Cell::kLstm && (!projects || cell == Cell::kLstm),
               "a known cell, and a projection only in an LSTM");
  const SymInt units = floor_div(weight.size(0), gate_count(cell));
  const SymInt width = projects ? weight.size(1) : units;
  const Shape state = {x.size(1), cell == Cell::kLstm ? width + units : width};
  rules.require_shape(weight, {units * gate_count(cell), width}, "the weight");
  rules.require_equal(x.size(2), weight.size(0), "the number of gate inputs");
  rules.require_shape(node.inputs[2], {weight.size(0)}, "the bias");
  rules.require_shape(node.inputs[3], state, "the state");
  if (projects) rules.require_shape(node.inputs[4], {width, units}, "the projection");
  return {{x.dtype(), joined({x.size(0)}, state)}};
}

}  // namespace

const OpDef kRecurrence = {
    .name = "recurrence",
    .attributes = {{"cell", AttributeKind::kInteger}},
    .infer = infer_recurrence,
};

Value recurrence(Cell cell, Value gate_inputs, Value weight, Value bias, Value state,
                 Value projection) {
  Values inputs = {gate_inputs, weight, bias_or_zeros(bias, weight), state};
  if (projection) inputs.push_back(projection);
  for (Value& input : inputs) input = widened(input);
  return cast(state.graph().add(kRecurrence, inputs, {SymInt(static_cast<int64_t>(cell))}),
              state.dtype());
}

}  // namespace rushlight
