#pragma once

#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace rushlight {

/// Any failure to compile or save. `what()` is a complete message for the user.
class CompileError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The program calls operators that the compiler has no translation for.
class UnsupportedOpsError : public CompileError {
 public:
  UnsupportedOpsError(const std::string& message, std::vector<std::string> ops)
      : CompileError(message), ops_(std::move(ops)) {}

  /// Each once, such as "aten.histc.default".
  const std::vector<std::string>& ops() const { return ops_; }

 private:
  std::vector<std::string> ops_;
};

}  // namespace rushlight
