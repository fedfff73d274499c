#include "runtime/cpu/elementwise/evaluator.h"
#include "runtime/cpu/planes.h"
#include "runtime/cpu/simd/kernels.h"

RUSHLIGHT_BEGIN_ISA

Step& map(const Op::Map& op, Planner& planner) {
  std::array<const TensorView*, kMaxNestTensors> tensors = {&op.out};
  size_t count = 1;
  for (const TensorView& input : op.formula.inputs) tensors[count++] = &input;
  const auto& planes = planner.make<Planes>(all_loops(planner, std::span(tensors).first(count)));
  const auto& evaluator = planner.make<Evaluator>(op.formula, planner.scratch);
  return planes.plan(planner, [&, tensors, count](const Offsets& at, int64_t rows, int64_t columns,
                                                  Scratch& scratch) {
    Plane operands[kMaxNestTensors];
    for (size_t i = 0; i < count; ++i) {
      operands[i] =
          plane_of(*tensors[i], at[i], planes.row_strides()[i], planes.column_strides()[i]);
    }
    evaluator.run(operands + 1, operands[0], rows, columns, scratch);
  });
}

RUSHLIGHT_END_ISA
