// Tensors that own their memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "rushlight/shared.h"

namespace rushlight {

/// The size of a row-major tensor. Throws if its rank or its size is too large to hold.
size_t dense_bytes(int64_t element_size, std::span<const int64_t> shape);

/// Row-major, aligned to kAlignment, and not initialised.
SharedTensor allocate_tensor(DType dtype, std::span<const int64_t> shape);

/// The bytes of a row-major tensor.
std::span<std::byte> bytes_of(const TensorView& tensor);

/// A row-major copy that may be written to.
SharedTensor copy_of(const TensorView& tensor);

/// Whether both are floats, both are integers or both are bool.
bool is_same_kind(DType a, DType b);

/// A row-major copy in another dtype of the same kind. Floats are rounded. Throws if a value is
/// outside the range of `dtype`.
SharedTensor converted(const TensorView& tensor, DType dtype);

/// Such as "[2, 3]".
std::string format_shape(std::span<const int64_t> shape);

}  // namespace rushlight
