#include "compiler/ir/source_location.h"

namespace rushlight {

std::string describe(const SourceLocation& source) {
  const std::string module = source.module.empty() ? "the root module" : "module " + source.module;
  return source.line.empty() ? module : module + ", " + source.line;
}

}  // namespace rushlight
