#include "compiler/import/pt2/stored_tensor.h"

#include <algorithm>

#include "support/bytes.h"
#include "support/error.h"

namespace rushlight::pt2 {
namespace {

int64_t checked_multiply_add(int64_t a, int64_t b, int64_t c) {
  int64_t result = 0;
  if (__builtin_mul_overflow(a, b, &result) || __builtin_add_overflow(result, c, &result)) {
    fail("its sizes or strides overflow 64 bits");
  }
  return result;
}

/// From the start of the storage to the end of the last element.
int64_t bytes_reached(const aten::StoredTensor& tensor) {
  const auto is_negative = [](int64_t value) { return value < 0; };
  if (tensor.sizes.size() != tensor.strides.size()) {
    fail("it has {} sizes but {} strides", tensor.sizes.size(), tensor.strides.size());
  }
  if (tensor.offset < 0 || std::ranges::any_of(tensor.sizes, is_negative) ||
      std::ranges::any_of(tensor.strides, is_negative)) {
    fail("it has a negative size, stride or offset");
  }
  const int64_t element_size = size_of(tensor.dtype.real) * (tensor.dtype.is_complex ? 2 : 1);
  int64_t dense_size = element_size;
  for (const int64_t size : tensor.sizes) dense_size = checked_multiply_add(dense_size, size, 0);
  if (dense_size == 0) return 0;

  int64_t last = tensor.offset;
  for (size_t axis = 0; axis < tensor.sizes.size(); ++axis) {
    last = checked_multiply_add(tensor.sizes[axis] - 1, tensor.strides[axis], last);
  }
  return checked_multiply_add(last, element_size, element_size);
}

}  // namespace

aten::StoredTensor StoragePool::view(const SharedBytes& storage, const TorchDType& dtype,
                                     std::vector<int64_t> sizes, std::vector<int64_t> strides,
                                     int64_t offset) {
  if (!dtype.type) {
    fail("its dtype, {}, is not supported; convert it before exporting", dtype.name);
  }
  aten::StoredTensor tensor{{}, *dtype.type, std::move(sizes), std::move(strides), offset};
  const auto needed = static_cast<uint64_t>(bytes_reached(tensor));
  if (needed > storage.bytes.size()) {
    if (storage.bytes.empty()) fail_no_data();
    fail("it needs {} bytes, but its storage has {}", needed, storage.bytes.size());
  }
  if (needed == 0) tensor.offset = 0;

  SharedBytes& shared =
      storages_.try_emplace({storage.bytes.data(), storage.bytes.size()}, storage).first->second;
  shared = aligned(shared, size_of(tensor.dtype.real));
  tensor.storage = shared;
  return tensor;
}

void fail_no_data() {
  fail(
      "it has no data, as happens on the 'meta' device or with fake tensors; export with real "
      "tensors");
}

}  // namespace rushlight::pt2
