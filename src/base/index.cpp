#include "base/index.h"

#include <cstring>

namespace rushlight {
namespace {

template <int64_t kBytes>
void copy_line(const std::byte* from, int64_t from_stride, std::byte* to, int64_t to_stride,
               int64_t count) {
  if (from_stride == 1 && to_stride == 1) {
    std::memmove(to, from, static_cast<size_t>(count * kBytes));
    return;
  }
  for (int64_t i = 0; i < count; ++i) {
    std::memmove(to + i * to_stride * kBytes, from + i * from_stride * kBytes, kBytes);
  }
}

}  // namespace

void copy_elements(const TensorView& from, const TensorView& to) {
  const int64_t count = to.element_count();
  const int64_t bytes = size_of(to.dtype);
  if (count == 0) return;
  if (from.is_dense() && to.is_dense()) {
    std::memmove(to.data, from.data, static_cast<size_t>(count * bytes));
    return;
  }
  const auto copy = bytes == 1   ? copy_line<1>
                    : bytes == 2 ? copy_line<2>
                    : bytes == 4 ? copy_line<4>
                                 : copy_line<8>;
  const int last = to.rank - 1;
  for (Odometer at = Odometer::lines(to, last); !at.done(); at.advance()) {
    copy(from.as<std::byte>() + offset_of(from, *at) * bytes, from.strides[last],
         to.as<std::byte>() + offset_of(to, *at) * bytes, to.strides[last], to.sizes[last]);
  }
}

}  // namespace rushlight
