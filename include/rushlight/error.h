#pragma once

#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace rushlight {

/// Any failure of the compiler or of a task. `what()` is a complete message for the user.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The program calls operators that the compiler has no translation for.
class UnsupportedOpsError : public Error {
 public:
  UnsupportedOpsError(const std::string& message, std::vector<std::string> ops)
      : Error(message), ops_(std::move(ops)) {}

  /// Each once, such as "aten.histc.default".
  const std::vector<std::string>& ops() const { return ops_; }

 private:
  std::vector<std::string> ops_;
};

}  // namespace rushlight
