#include "cli/tensors.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/index.h"
#include "base/scalar.h"
#include "cli/errors.h"
#include "cli/text.h"
#include "rushlight/host.h"

namespace rushlight::cli {

size_t dense_bytes(int64_t element_size, std::span<const int64_t> shape) {
  if (shape.size() > kMaxRank) {
    fail("expected at most {} dimensions, found {}", kMaxRank, shape.size());
  }
  // An empty tensor has strides too, so its other sizes must not overflow either.
  int64_t bytes = element_size;
  for (const int64_t size : shape) {
    if (size < 0 || __builtin_mul_overflow(bytes, std::max<int64_t>(size, 1), &bytes)) {
      fail("no tensor can have the shape {}", format_shape(shape));
    }
  }
  return std::ranges::find(shape, 0) == shape.end() ? bytes : 0;
}

SharedTensor allocate_tensor(DType dtype, std::span<const int64_t> shape) {
  const size_t bytes = dense_bytes(size_of(dtype), shape);
  const auto block = std::make_shared<Block>(heap_allocator());
  if (!block->reserve(std::max<size_t>(bytes, 1))) {
    fail("out of memory for a {} tensor of shape {}", name_of(dtype), format_shape(shape));
  }
  return {TensorView::dense(block->data(), dtype, shape), block};
}

std::span<std::byte> bytes_of(const TensorView& tensor) {
  return {tensor.as<std::byte>(),
          static_cast<size_t>(tensor.element_count() * size_of(tensor.dtype))};
}

SharedTensor copy_of(const TensorView& tensor) {
  SharedTensor copy = allocate_tensor(tensor.dtype, tensor.shape());
  if (tensor.is_dense()) {
    std::ranges::copy(bytes_of(tensor), copy.view.as<std::byte>());
  } else {
    copy_elements(tensor, copy.view);
  }
  return copy;
}

bool is_same_kind(DType a, DType b) {
  return is_float(a) == is_float(b) && (a == DType::kBool) == (b == DType::kBool);
}

SharedTensor converted(const TensorView& tensor, DType dtype) {
  const SharedTensor source = copy_of(tensor);
  SharedTensor result = allocate_tensor(dtype, tensor.shape());
  for (int64_t i = 0, count = tensor.element_count(); i < count; ++i) {
    const Scalar from = load(source.view, i);
    const Scalar to = convert(from, tensor.dtype, dtype);
    if (!is_float(dtype) && to != from) {
      fail("the value {} does not fit in {}", from.integer(), name_of(dtype));
    }
    if (is_float(dtype) && std::isinf(to.real()) && !std::isinf(from.real())) {
      fail("the value {} does not fit in {}", from.real(), name_of(dtype));
    }
    store(result.view, i, to);
  }
  return result;
}

std::string format_shape(std::span<const int64_t> shape) {
  std::vector<std::string> sizes;
  for (const int64_t size : shape) sizes.push_back(std::to_string(size));
  return fmt::format("[{}]", join(sizes));
}

}  // namespace rushlight::cli
