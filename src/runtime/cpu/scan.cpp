// Kernels that walk along one dimension in order.
#include <algorithm>
#include <cstdlib>
#include <cstring>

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

// Out of line, it has the registers to itself.
template <class F>
[[gnu::noinline]] void scan_line(const typename F::Element* x, int64_t x_stride,
                                 typename F::Element* out, int64_t out_stride, int64_t size) {
  typename F::Total total = F::identity();
  for (int64_t i = 0; i < size; ++i) {
    total = F::join(total, F::widen(x[i * x_stride]));
    out[i * out_stride] = F::narrow(total);
  }
}

// Lines that are scanned side by side.
constexpr int64_t kScannedLines = 256;

// Adds as many leading floats to their totals as fill whole vectors, and gives their number.
int64_t add_to_totals(const float* x, double* totals, float* out, int64_t count) {
  constexpr int64_t kCount = 4;
  int64_t done = 0;
  for (; done + kCount <= count; done += kCount) {
    float values[kCount];
    std::memcpy(values, x + done, sizeof values);
#pragma GCC unroll 4
    for (int i = 0; i < kCount; ++i) values[i] = static_cast<float>(totals[done + i] += values[i]);
    std::memcpy(out + done, values, sizeof values);
  }
  return done;
}

template <class F>
void scan_across(const Op::Scan& op, const Loop& across, const Offsets& at, int64_t first) {
  const int64_t count = std::min(kScannedLines, across.size - first);
  const int64_t x_step = across.strides[0];
  const int64_t out_step = across.strides[1];
  typename F::Total totals[kScannedLines];
  std::fill_n(totals, count, F::identity());
  for (int64_t i = 0; i < op.x.sizes[op.dim]; ++i) {
    const auto* x =
        op.x.as<typename F::Element>() + at[0] + first * x_step + i * op.x.strides[op.dim];
    auto* out =
        op.out.as<typename F::Element>() + at[1] + first * out_step + i * op.out.strides[op.dim];
    int64_t j = 0;
    if constexpr (F::kIsReal && F::kJoin == Combiner::kSum) {
      if (x_step == 1 && out_step == 1) j = add_to_totals(x, totals, out, count);
    }
    for (; j < count; ++j) {
      totals[j] = F::join(totals[j], F::widen(x[j * x_step]));
      out[j * out_step] = F::narrow(totals[j]);
    }
  }
}

// The step for a `dim` that is not the innermost, or null.
Step* plan_scan_across(const Op::Scan& op, Planner& planner) {
  constexpr int64_t kMinLines = 8;
  LoopNest& outer = nest_of(planner, {&op.x, &op.out});
  outer.add_in_memory_order(~(1U << op.dim));
  const Loop& across = planner.make<Loop>(outer.remove_innermost());
  if (across.size < kMinLines || std::abs(across.strides[0]) >= std::abs(op.x.strides[op.dim]))
    return nullptr;
  const int64_t blocks = ceil_div(across.size, kScannedLines);
  const auto run =
      with_reducer(op.x.dtype, op.combiner, []<class F>(F) { return &scan_across<F>; });
  return &planner.step(planner.ranges_of(outer.count() * blocks),
                       [&op, &outer, &across, blocks, run](Range items, Scratch&) {
                         for (int64_t i = items.begin; i < items.end; ++i)
                           run(op, across, outer.offsets(i / blocks), i % blocks * kScannedLines);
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
  if (Step* across = plan_scan_across(op, planner)) return *across;
  return plan_lines(op, planner, [&op]<class F>(F, const auto* x, int64_t out_offset) {
    scan_line<F>(x, op.x.strides[op.dim], op.out.as<typename F::Element>() + out_offset,
                 op.out.strides[op.dim], op.out.sizes[op.dim]);
  });
}

}  // namespace rushlight::cpu
