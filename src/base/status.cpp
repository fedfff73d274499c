#include "rushlight/status.h"

#include <algorithm>

namespace rushlight {

Status::Status(const char* text, ErrorCode code) : code_(code) { append(text); }
Status::Status(const Status& other) : Status(other.text_, other.code_) {}

Status& Status::operator=(const Status& other) {
  if (this == &other) return *this;
  code_ = other.code_;
  length_ = 0;
  append(other.text_);
  return *this;
}

void Status::append(const char* text) { append(std::string_view(text)); }

void Status::append(std::string_view text, const char* then) {
  append(text);
  append(then);
}

void Status::append(std::span<const int64_t> shape, const char* then) {
  append(shape);
  append(then);
}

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

// std::to_chars would cost firmware a table.
void Status::append(int64_t number, const char* then) {
  char digits[20];
  char* first = std::end(digits);
  uint64_t rest = number < 0 ? 0 - static_cast<uint64_t>(number) : static_cast<uint64_t>(number);
  do {
    *--first = static_cast<char>('0' + rest % 10);
    rest /= 10;
  } while (rest != 0);
  if (number < 0) *--first = '-';
  append(std::string_view(first, std::end(digits)), then);
}

}  // namespace rushlight
