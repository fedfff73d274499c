// Everything above the runtime reports failures by exception, the runtime's included.
#pragma once

#include <string_view>
#include <utility>

#include <fmt/core.h>

#include "rushlight/error.h"
#include "rushlight/status.h"

namespace rushlight {

/// Throws Error. Callers further up add the file, the op and the source line.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

/// Calls `action`, and starts the message of any failure with `place`.
template <class Action>
auto with_context(std::string_view place, const Action& action) -> decltype(action()) {
  try {
    return action();
  } catch (const Error& error) {
    fail("{}: {}", place, error.what());
  }
}

inline void require_ok(const Status& status) {
  if (!status.ok()) fail("{}", status.message());
}

template <class T>
T value_of(Result<T> result) {
  require_ok(result.status());
  return std::move(*result);
}

}  // namespace rushlight
