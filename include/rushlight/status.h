// Errors as values. The runtime throws nothing and allocates nothing to report a failure.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

namespace rushlight {

enum class ErrorCode : uint8_t {
  kOk = 0,
  kInvalidArgument,  ///< The caller's inputs or options do not fit the program.
  kInvalidFile,      ///< The bytes are not a whole, well-formed file.
  kUnsupported,      ///< Valid, but beyond this build or this device.
  kCheckFailed,      ///< A condition of the model failed on this call's data.
  kOutOfMemory,
  kIo,
  kCancelled,
};

/// Success, or a code with a sentence that says what went wrong.
class [[nodiscard]] Status {
 public:
  /// Longer messages are cut off.
  static constexpr size_t kCapacity = 509;

  // User-provided, so that `return {}` does not clear the whole buffer.
  Status() { text_[0] = '\0'; }

  /// The message is `parts` joined: text, integers, and shapes (printed as `[2, 3]`).
  template <class... Parts>
  explicit Status(ErrorCode code, const Parts&... parts) : Status(code, "", parts...) {}
  template <size_t kSize, class... Parts>
  explicit Status(ErrorCode code, const char (&text)[kSize], const Parts&... parts)
      : Status(text, code) {
    append_all(parts...);
  }

  // These copy only the message, and are not inline, as every RUSHLIGHT_TRY has one.
  Status(const Status& other);
  Status& operator=(const Status& other);

  bool ok() const { return code_ == ErrorCode::kOk; }
  ErrorCode code() const { return code_; }
  /// Null-terminated, and valid as long as this object.
  const char* message() const { return text_; }

  void append(const char* text);
  void append(std::string_view text);
  void append(std::span<const int64_t> shape);
  void append(std::integral auto number) { append(static_cast<int64_t>(number), ""); }

 private:
  // Messages are a fifth of firmware's code, so a part and the literal after it are one call.
  Status(const char* text, ErrorCode code);
  void append(int64_t number, const char* then);
  void append(std::string_view text, const char* then);
  void append(std::span<const int64_t> shape, const char* then);

  void append_all() {}
  template <class Part, class... Parts>
  void append_all(const Part& part, const Parts&... parts) {
    append(part);
    append_all(parts...);
  }
  template <class Part, size_t kSize, class... Parts>
  void append_all(const Part& part, const char (&then)[kSize], const Parts&... parts) {
    append(part, then);
    append_all(parts...);
  }

  uint16_t length_ = 0;
  ErrorCode code_ = ErrorCode::kOk;
  char text_[kCapacity];
};

/// A value, or the reason why there is none.
template <class T>
class [[nodiscard]] Result {
 public:
  Result(T value) : value_(std::move(value)) {}
  Result(const Status& failure) : status_(failure) {}

  bool ok() const { return value_.has_value(); }
  const Status& status() const { return status_; }

  /// These require `ok()`.
  T& operator*() { return *value_; }
  const T& operator*() const { return *value_; }
  T* operator->() { return &*value_; }
  const T* operator->() const { return &*value_; }

 private:
  std::optional<T> value_;
  Status status_;
};

}  // namespace rushlight

/// Returns from the enclosing function if `expression`, a Status, is a failure.
#define RUSHLIGHT_TRY(expression)                                                 \
  do {                                                                            \
    if (const ::rushlight::Status tried = (expression); !tried.ok()) [[unlikely]] \
      return tried;                                                               \
  } while (false)
