#include "rushlight/tensor.h"

namespace rushlight {
namespace {

constexpr std::array<std::string_view, kDTypeCount> kDTypeNames = {
    "bool",  "uint8",   "int8",     "int16",   "int32",
    "int64", "float16", "bfloat16", "float32", "float64"};

}  // namespace

std::string_view name_of(DType dtype) { return kDTypeNames[static_cast<size_t>(dtype)]; }

std::optional<DType> dtype_named(std::string_view name) {
  for (size_t i = 0; i < kDTypeNames.size(); ++i) {
    if (kDTypeNames[i] == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

TensorView TensorView::dense(const void* data, DType dtype, std::span<const int64_t> shape) {
  TensorView view{};
  view.data = const_cast<void*>(data);
  view.dtype = dtype;
  view.rank = static_cast<int>(shape.size());
  int64_t stride = 1;
  for (int dim = view.rank - 1; dim >= 0; --dim) {
    view.sizes[dim] = shape[dim];
    view.strides[dim] = stride;
    stride *= shape[dim];
  }
  return view;
}

TensorView TensorView::dense(const void* data, DType dtype, std::initializer_list<int64_t> shape) {
  return dense(data, dtype, std::span(shape.begin(), shape.size()));
}

int64_t TensorView::element_count() const {
  int64_t count = 1;
  for (const int64_t size : shape()) count *= size;
  return count;
}

bool TensorView::is_dense() const {
  if (layout != Layout::kStrided) return false;
  int64_t expected = 1;
  bool matches = true;
  for (int dim = rank - 1; dim >= 0; --dim) {
    matches &= sizes[dim] == 1 || strides[dim] == expected;
    expected *= sizes[dim];
  }
  return matches || expected == 0;
}

}  // namespace rushlight
