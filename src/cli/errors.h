// The front ends report every failure by exception, the runtime's included.
#pragma once

#include <stdexcept>
#include <utility>

#include "compiler/error.h"
#include "rushlight/status.h"

namespace rushlight::cli {

/// The request is wrong whatever the files hold. The program exits with 2, and not with 1.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

inline void check(const Status& status) {
  if (!status.ok()) fail("{}", status.message());
}

template <class T>
T value_of(Result<T> result) {
  check(result.status());
  return std::move(*result);
}

/// Calls `action`, and starts the message of any failure with `place`.
template <class Action>
auto naming(std::string_view place, Action action) {
  try {
    return action();
  } catch (const CompileError& error) {
    fail("{}: {}", place, error.what());
  }
}

}  // namespace rushlight::cli
