// Kernels that walk along one dimension in order.
#include "runtime/cpu/elements.h"
#include "runtime/cpu/kernels.h"
#include "runtime/cpu/loop_nest.h"

namespace rushlight::cpu {
namespace {

// The step that calls `function(reducer, x, offset in the output)` for each line of x along `dim`.
Step& plan_lines(const Op::Scan& op, Planner& planner, const auto& function) {
  LoopNest& lines = nest_of(planner, {&op.x, &op.out});
  lines.add_in_memory_order(~(1U << op.dim));
  return with_reducer(op.x.dtype, op.combiner, [&]<class F>(F reducer) -> Step& {
    return lines.plan(planner, [=, &op](const Offsets& at) {
      function(reducer, op.x.as<const typename F::Element>() + at[0], at[1]);
    });
  });
}

}  // namespace

Step& arg_reduce(const Op::ArgReduce& op, Planner& planner) {
  return plan_lines(op, planner, [&op]<class F>(F, const auto* x, int64_t out_offset) {
    const int64_t size = op.x.sizes[op.dim];
    const int64_t stride = op.x.strides[op.dim];
    int64_t position = 0;
    typename F::Total best = F::identity();
    for (int64_t i = 0; i < size; ++i) {
      const typename F::Total next = F::widen(x[i * stride]);
      if (F::beats(next, best)) [[unlikely]] {
        best = next;
        position = i;
      }
    }
    op.out.as<int64_t>()[out_offset] = position;
  });
}

Step& scan(const Op::Scan& op, Planner& planner) {
  return plan_lines(op, planner, [&op]<class F>(F, const auto* x, int64_t out_offset) {
    const int64_t size = op.out.sizes[op.dim];
    const int64_t x_stride = op.x.strides[op.dim];
    const int64_t out_stride = op.out.strides[op.dim];
    auto* results = op.out.as<typename F::Element>() + out_offset;
    typename F::Total total = F::identity();
    for (int64_t i = 0; i < size; ++i) {
      total = F::join(total, F::widen(x[i * x_stride]));
      results[i * out_stride] = F::narrow(total);
    }
  });
}

}  // namespace rushlight::cpu
