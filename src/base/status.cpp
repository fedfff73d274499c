#include "rushlight/status.h"

#include <algorithm>
#include <charconv>

namespace rushlight {

void Status::append(std::string_view text) {
  const size_t count = std::min(text.size(), kCapacity - 1 - length_);
  std::copy_n(text.begin(), count, text_ + length_);
  length_ = static_cast<uint16_t>(length_ + count);
  text_[length_] = '\0';
}

void Status::append(std::span<const int64_t> shape) {
  append("[");
  for (size_t i = 0; i < shape.size(); ++i) {
    if (i > 0) append(", ");
    append(shape[i]);
  }
  append("]");
}

void Status::append_integer(int64_t number) {
  char digits[20];
  const char* end = std::to_chars(std::begin(digits), std::end(digits), number).ptr;
  append(std::string_view(digits, static_cast<size_t>(end - digits)));
}

}  // namespace rushlight
