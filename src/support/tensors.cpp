#include "support/tensors.h"

#include <algorithm>
#include <cmath>
#include <new>

#include "base/index.h"
#include "base/scalar.h"
#include "rushlight/platform.h"
#include "support/error.h"
#include "support/lists.h"

namespace rushlight {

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
  // glibc seldom reuses a large block that it had to align, so that each new one is cold or must be
  // faulted in. Those are aligned here instead.
  constexpr size_t kLargeBytes = size_t{64} << 10;
  const size_t bytes = dense_bytes(size_of(dtype), shape);
  const std::align_val_t alignment{bytes < kLargeBytes ? kAlignment : alignof(std::max_align_t)};
  size_t room = bytes < kLargeBytes ? bytes : bytes + kAlignment;
  void* memory = operator new(room, alignment, std::nothrow);
  if (memory == nullptr)
    fail("out of memory for a {} tensor of shape {}", name_of(dtype), format_shape(shape));
  std::shared_ptr<void> owner(memory, [=](void* block) { operator delete(block, alignment); });
  return {TensorView::dense(std::align(kAlignment, bytes, memory, room), dtype, shape),
          std::move(owner)};
}

std::span<std::byte> bytes_of(const TensorView& tensor) {
  return {tensor.as<std::byte>(),
          static_cast<size_t>(tensor.element_count() * size_of(tensor.dtype))};
}

SharedTensor copy_of(const TensorView& tensor) {
  SharedTensor copy = allocate_tensor(tensor.dtype, tensor.shape());
  copy_elements(tensor, copy.view);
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
  return fmt::format("[{}]", comma_list(shape, [](int64_t size) { return std::to_string(size); }));
}

}  // namespace rushlight
