#pragma once

#include <fmt/core.h>

#include "rushlight/compile_error.h"

namespace rushlight {

/// Throws CompileError. Callers further up add the file, the op and the source line.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw CompileError(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace rushlight
