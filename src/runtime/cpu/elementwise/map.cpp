#include "runtime/cpu/elementwise/evaluator.h"
#include "runtime/cpu/planes.h"
#include "runtime/cpu/simd/kernels.h"

RUSHLIGHT_BEGIN_ISA

Status map(const Call& call) {
  const TensorView* tensors[kMaxWalked] = {call.outputs.data()};
  size_t count = 1;
  for (const TensorView& input : call.inputs) tensors[count++] = &input;
  const Planes planes({tensors, count});

  ScratchLayout layout;
  const Evaluator evaluator(call.expression, call.integers, layout);
  Workers workers(call, tensors[0]->element_count() * std::ssize(call.expression) / kLanes);
  RUSHLIGHT_TRY(workers.reserve(layout));
  planes.for_each(
      workers, [&](const Offsets& at, int64_t rows, int64_t columns, std::byte* scratch) {
        Plane operands[kMaxWalked];
        for (size_t i = 0; i < count; ++i) {
          operands[i] =
              plane_of(*tensors[i], at[i], planes.row_strides()[i], planes.column_strides()[i]);
        }
        evaluator.run(operands + 1, operands[0], rows, columns, scratch);
      });
  return evaluator.status();
}

RUSHLIGHT_END_ISA
