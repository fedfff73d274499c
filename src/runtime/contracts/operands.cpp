#include "runtime/contracts/operands.h"

#include <algorithm>

#include "base/index.h"
#include "format/panels.h"

namespace rushlight::contract {
namespace {

bool is_sane(const TensorView& x) {
  int64_t count = 1;
  for (int dim = 0; dim < x.rank; ++dim) {
    if (__builtin_mul_overflow(count, std::max<int64_t>(x.sizes[dim], 1), &count) ||
        !is_within(x.strides[dim], -kMaxElements, kMaxElements)) {
      return false;
    }
  }
  return count <= kMaxElements;
}

bool is_writable(const TensorView& x) {
  for (int dim = 0; dim < x.rank; ++dim) {
    if (x.sizes[dim] > 1 && x.strides[dim] == 0 && x.element_count() > 0) return false;
  }
  return x.layout == Layout::kStrided && is_sane(x);
}

}  // namespace

bool has_sane_operands(const Call& call) {
  return std::ranges::all_of(call.inputs, is_sane) &&
         std::ranges::all_of(call.outputs, is_writable);
}

Status broken(const Call& call) {
  Status status(ErrorCode::kInvalidFile, "the file is damaged: the kernel '",
                call.kernel != nullptr ? call.kernel->name : "", "' cannot take");
  for (const auto operands : {call.inputs, call.outputs}) {
    for (const TensorView& x : operands) {
      status.append(&x == call.outputs.data() ? " -> " : " ");
      status.append(name_of(x.dtype));
      status.append(x.shape());
    }
  }
  return status;
}

bool evaluates_to(const Op::Formula& formula, const TensorView& out,
                  std::optional<DType> sum_dtype) {
  std::array<DType, kMaxExpressionInputs> dtypes;
  size_t count = 0;
  if (sum_dtype) dtypes[count++] = *sum_dtype;
  for (const TensorView& input : formula.inputs) {
    if (count == dtypes.size() || !is_like(input, input.dtype, out)) return false;
    dtypes[count++] = input.dtype;
  }
  const ExpressionView terms = formula.terms;
  return is_well_formed(terms, std::span(dtypes).first(count), formula.sizes.size()) &&
         (!sum_dtype || highest_input(terms) == formula.inputs.size()) &&
         out.dtype == (terms.empty() ? sum_dtype : terms.back().dtype);
}

bool is(const TensorView& x, DType dtype, std::initializer_list<int64_t> shape) {
  return x.layout == Layout::kStrided && x.dtype == dtype && std::ranges::equal(x.shape(), shape);
}

bool is_like(const TensorView& x, DType dtype, const TensorView& model) {
  return is_like(x, dtype, model, -1, 0);
}

bool is_like(const TensorView& x, DType dtype, const TensorView& model, int64_t dim, int64_t size) {
  if (x.layout != Layout::kStrided || x.dtype != dtype || x.rank != model.rank) return false;
  for (int i = 0; i < x.rank; ++i) {
    if (x.sizes[i] != (i == dim ? size : model.sizes[i])) return false;
  }
  return true;
}

bool is_weight(const TensorView& weight, int rank) {
  if (weight.rank != rank) return false;
  if (weight.layout == Layout::kStrided) return true;
  const TensorView packed = panel_view(nullptr, weight.dtype, weight.shape(), weight.layout);
  return std::equal(packed.strides.begin(), packed.strides.begin() + rank, weight.strides.begin());
}

bool is_quantized(const TensorView& weight, const TensorView& scales, int64_t depth,
                  int64_t group_size) {
  return weight.dtype == DType::kI8 && is_weight(scales, 2) &&
         (scales.dtype == DType::kF32 || scales.dtype == DType::kF16) &&
         scales.sizes[0] == weight.sizes[0] && is_within(group_size, 1, kMaxElements) &&
         (scales.sizes[1] == ceil_div(depth, group_size) || (depth == 0 && scales.sizes[1] == 1));
}

bool holds_zero_points(const TensorView& zero_points) {
  TensorView distinct = zero_points;
  for (int dim = 0; dim < distinct.rank; ++dim) {
    if (distinct.strides[dim] == 0) distinct.sizes[dim] = std::min<int64_t>(distinct.sizes[dim], 1);
  }
  for (Odometer at(distinct.shape()); !at.done(); at.advance()) {
    const float value = distinct.as<float>()[offset_of(distinct, *at)];
    if (!(value >= INT8_MIN && value <= INT8_MAX)) return false;
  }
  return true;
}

}  // namespace rushlight::contract
