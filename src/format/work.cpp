#include "format/work.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "format/panels.h"

namespace rushlight {
namespace {

// The elements of the dimensions from `first` on.
double count_of(const TensorView& tensor, int first = 0) {
  const auto sizes = tensor.shape().subspan(std::clamp(first, 0, tensor.rank));
  return std::accumulate(sizes.begin(), sizes.end(), 1.0, std::multiplies<>());
}

double bytes_of(const TensorView& tensor, double most = HUGE_VAL) {
  double bytes = has_nibbles(tensor.layout) ? 0.5 : static_cast<double>(size_of(tensor.dtype));
  if (tensor.layout == Layout::kScaledNibblePanels) bytes += 1.0 / kScaledGroup;
  for (int dim = 0; dim < tensor.rank; ++dim) {
    if (tensor.strides[dim] != 0 || tensor.sizes[dim] == 0)
      bytes *= static_cast<double>(tensor.sizes[dim]);
  }
  return std::min(bytes, most);
}

// Of all operands, with no more than `most` for any one.
double traffic_of(const Record& call, double most = HUGE_VAL) {
  double bytes = 0;
  for (const auto tensors : {call.inputs, call.outputs}) {
    for (const TensorView& tensor : tensors) bytes += bytes_of(tensor, most);
  }
  return bytes;
}

template <class Operands>
Work work_of(const Operands& op, const Record& call) {
  Work work = {.bytes = traffic_of(call)};
  if constexpr (std::is_base_of_v<Op::Layer, Operands>) {
    (op.is_integer ? work.integer_products : work.float_products) =
        count_of(op.out) * count_of(op.weight, 1);
    if (op.is_grouped) {  // Each row reads at most one expert.
      const double share = std::min(count_of(op.out) / std::max(count_of(op.bias), 1.0), 1.0);
      work.bytes -= (1 - share) * (bytes_of(op.weight) + bytes_of(op.scales));
    }
  } else if constexpr (std::is_same_v<Operands, Op::Matmul>) {
    work.float_products = count_of(op.out) * count_of(op.a, op.a.rank - 1);
  } else if constexpr (std::is_base_of_v<Op::AnyAttention, Operands>) {
    work.float_products = (count_of(op.q) + count_of(op.out)) * static_cast<double>(op.k.sizes[2]);
  } else if constexpr (std::is_same_v<Operands, Op::Recurrence>) {
    work.float_products = count_of(op.x) * count_of(op.weight, 1);
  } else if constexpr (std::is_same_v<Operands, Op::Bag>) {
    work.bytes = traffic_of(call, count_of(op.positions) * count_of(op.out, 1) * sizeof(float));
  } else if constexpr (requires { op.updates; }) {
    // These last two kinds touch only the elements that their positions pick.
    work.bytes += bytes_of(op.updates) - bytes_of(op.out);
  } else if constexpr (requires { op.positions; }) {
    work.bytes = traffic_of(call, bytes_of(op.out));
  }
  return work;
}

}  // namespace

Work& Work::operator+=(const Work& other) {
  float_products += other.float_products;
  integer_products += other.integer_products;
  bytes += other.bytes;
  return *this;
}

Work work_of(std::string_view op, const Record& call) {
  if (op == "transposed_conv") {  // Each input meets a filter for each output channel of its group.
    const Op::TransposedConv conv{call};
    const auto channels = static_cast<double>(std::max<int64_t>(1, conv.x.sizes[1]));
    return {count_of(conv.x) * count_of(conv.weight) / channels, 0, traffic_of(call)};
  }
#define RUSHLIGHT_CASE(name, Name, ...) \
  if (op == #name) return work_of(Op::Name{call}, call);
  RUSHLIGHT_KERNEL_OPS(RUSHLIGHT_CASE)
#undef RUSHLIGHT_CASE
  return {.bytes = traffic_of(call)};
}

}  // namespace rushlight
