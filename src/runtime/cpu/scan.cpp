// Kernels that walk along one dimension in order.
#include "runtime/cpu/elements.h"
#include "runtime/cpu/kernels.h"
#include "runtime/cpu/loop_nest.h"
#include "runtime/cpu/parallel.h"

namespace rushlight::cpu {
namespace {

// Calls `function(fold, x, offset in the output)` for each line of x along the call's dimension.
void for_each_line(const Call& call, const auto& function) {
  const TensorView& x = call.inputs[0];
  LoopNest lines({&x, call.outputs.data()});
  lines.add_in_memory_order(~(1U << call.integers[1]));
  with_fold(x.dtype, static_cast<Combiner>(call.integers[0]), [&]<class F>(F fold) {
    const Workers workers(call, 2 * x.element_count());
    workers.for_ranges(lines.count(), [&](int64_t begin, int64_t end, std::byte*) {
      lines.for_each(begin, end, [&](const Offsets& at) {
        function(fold, x.as<const typename F::Element>() + at[0], at[1]);
      });
    });
  });
}

}  // namespace

Status arg_reduce(const Call& call) {
  const int64_t size = call.inputs[0].sizes[call.integers[1]];
  const int64_t stride = call.inputs[0].strides[call.integers[1]];
  for_each_line(call, [&]<class F>(F, const auto* x, int64_t out_offset) {
    int64_t position = 0;
    typename F::Total best = F::identity();
    for (int64_t i = 0; i < size; ++i) {
      const typename F::Total next = F::widen(x[i * stride]);
      if (F::beats(next, best)) [[unlikely]] {
        best = next;
        position = i;
      }
    }
    call.outputs[0].as<int64_t>()[out_offset] = position;
  });
  return {};
}

Status scan(const Call& call) {
  const TensorView& out = call.outputs[0];
  const int64_t size = out.sizes[call.integers[1]];
  const int64_t x_stride = call.inputs[0].strides[call.integers[1]];
  const int64_t out_stride = out.strides[call.integers[1]];
  for_each_line(call, [&]<class F>(F, const auto* x, int64_t out_offset) {
    auto* results = out.as<typename F::Element>() + out_offset;
    typename F::Total total = F::identity();
    for (int64_t i = 0; i < size; ++i) {
      total = F::join(total, F::widen(x[i * x_stride]));
      results[i * out_stride] = F::narrow(total);
    }
  });
  return {};
}

}  // namespace rushlight::cpu
