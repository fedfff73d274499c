#include "compiler/ops/recurrence.h"

#include "compiler/ops/elementwise.h"
#include "compiler/ops/epilogue.h"
#include "compiler/ops/kernel_op.h"

namespace rushlight {
namespace {

Type infer_recurrence(const NodeOp::Recurrence& op, Inference& rules) {
  const bool projects = op.projection != nullptr;
  rules.expect_same_dtype(projects ? 5 : 4);
  rules.expect(is_float(op.x.dtype()) && op.x.rank() == 3 && op.weight.rank() == 2,
               "float gate inputs [T, B, G] and a op.weight [G, P]");
  rules.expect(
      op.cell >= Cell::kTanh && op.cell <= Cell::kLstm && (!projects || op.cell == Cell::kLstm),
      "a known op.cell, and a projection only in an LSTM");
  const SymInt units = floor_div(op.weight.size(0), gate_count(op.cell));
  const SymInt width = projects ? op.weight.size(1) : units;
  const Shape state = {op.x.size(1), op.cell == Cell::kLstm ? width + units : width};
  rules.require_shape(op.weight, {units * gate_count(op.cell), width}, "the weight");
  rules.require_equal(op.x.size(2), op.weight.size(0), "the number of gate inputs");
  rules.require_shape(op.bias, {op.weight.size(0)}, "the bias");
  rules.require_shape(op.state, state, "the state");
  if (projects) rules.require_shape(*op.projection, {width, units}, "the projection");
  return {op.x.dtype(), joined({op.x.size(0)}, state)};
}

}  // namespace

const OpDef kRecurrence = kernel_op<NodeOp::Recurrence, infer_recurrence>("recurrence");

Value recurrence(Cell cell, Value gate_inputs, Value weight, Value bias, Value state,
                 Value projection) {
  Values inputs = {gate_inputs, weight, bias_or_zeros(bias, weight), state};
  if (projection) inputs.push_back(projection);
  for (Value& input : inputs) input = widened(input);
  return cast(state.graph().add(kRecurrence, inputs, {SymInt(static_cast<int64_t>(cell))}),
              state.dtype());
}

}  // namespace rushlight
