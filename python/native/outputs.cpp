#include "outputs.h"

#include <algorithm>

#include <nanobind/ndarray.h>

namespace rushlight::python {
namespace {

nb::dlpack::dtype numpy_dtype(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  Code code = is_float(dtype) ? Code::Float : Code::Int;
  if (dtype == DType::kBool) code = Code::Bool;
  if (dtype == DType::kU8) code = Code::UInt;
  if (dtype == DType::kBF16) code = Code::Int;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * size_of(dtype)), 1};
}

}  // namespace

nb::object to_numpy(SharedTensor tensor) {
  using Owner = std::shared_ptr<const void>;
  const nb::capsule owner(new Owner(std::move(tensor.owner)),
                          [](void* held) noexcept { delete static_cast<Owner*>(held); });
  const TensorView& view = tensor.view;
  std::array<size_t, kMaxRank> shape{};
  std::ranges::copy(view.shape(), shape.begin());
  return nb::ndarray<nb::numpy>(view.data, view.rank, shape.data(), owner, nullptr,
                                numpy_dtype(view.dtype))
      .cast();
}

}  // namespace rushlight::python
