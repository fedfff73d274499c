#include "cli/work.h"

#include <algorithm>

namespace rushlight::cli {
namespace {

double count_of(const TensorView& view) { return static_cast<double>(view.element_count()); }
double last_size(const TensorView& view) { return static_cast<double>(view.sizes[view.rank - 1]); }

double touched_bytes(const TensorView& view) {
  double bytes =
      view.layout == Layout::kNibblePanels ? 0.5 : static_cast<double>(size_of(view.dtype));
  for (int dim = 0; dim < view.rank; ++dim) {
    if (view.strides[dim] != 0 || view.sizes[dim] == 0)
      bytes *= static_cast<double>(view.sizes[dim]);
  }
  return bytes;
}

// runtime/reference/kernels.h says what each op's operands are.
double multiply_adds(std::string_view name, std::span<const TensorView> inputs,
                     const TensorView& out) {
  const auto is = [&](std::string_view op) { return name.find(op) != std::string_view::npos; };
  if (inputs.size() < 2 || inputs[0].rank == 0 || inputs[1].rank < 2) return 0;
  const TensorView& x = inputs[0];
  const TensorView& other = inputs[1];
  const double row = count_of(other) / static_cast<double>(std::max<int64_t>(1, other.sizes[0]));
  if (is("transposed_conv") && x.rank > 2 && x.sizes[1] > 0) {
    return count_of(x) * count_of(other) / static_cast<double>(x.sizes[1]);
  }
  if (is("conv") || is("linear")) return count_of(out) * row;
  if (is("matmul")) return count_of(out) * last_size(x);
  if (is("recurrence")) return count_of(x) * row;
  if (is("attention") && other.rank == 4) {
    return (count_of(x) + count_of(out)) * static_cast<double>(other.sizes[2]);
  }
  return 0;
}

}  // namespace

Work& Work::operator+=(const Work& other) {
  flops += other.flops;
  integer_ops += other.integer_ops;
  bytes += other.bytes;
  return *this;
}

Work work_of(std::string_view kernel, std::span<const TensorView> inputs,
             std::span<const TensorView> outputs) {
  if (outputs.empty()) return {};
  const std::string_view name = kernel.substr(0, kernel.find('+'));
  Work work;
  (name.starts_with("integer_") ? work.integer_ops : work.flops) =
      2 * multiply_adds(name, inputs, outputs[0]);
  // These touch only the elements that their indices pick.
  const bool reads_part = name.ends_with("take") || name == "gather";
  for (const TensorView& input : inputs) {
    work.bytes += reads_part ? std::min(touched_bytes(input), touched_bytes(outputs[0]))
                             : touched_bytes(input);
  }
  for (const TensorView& output : outputs) {
    work.bytes += touched_bytes(name == "scatter" ? inputs.back() : output);
  }
  return work;
}

}  // namespace rushlight::cli
