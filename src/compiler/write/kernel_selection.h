// Writes the source file that defines `selected_kernels()` of rushlight/firmware.h.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>

#include "format/expression.h"

namespace rushlight {

class KernelSelection {
 public:
  /// Adds what a `.rush` file uses. Without `has_npu`, that includes the NPU's simulation.
  void add(std::span<const std::byte> file, bool has_npu);
  std::string source() const;

 private:
  // By backend and then by name, the reference kernel that does the work. All of the text is from
  // this build's own tables, and none from a file.
  std::map<std::string_view, std::map<std::string_view, std::string_view>> kernels_;
  // Reductions and the like call these themselves.
  std::set<ScalarOp> scalar_ops_ = {ScalarOp::kAdd, ScalarOp::kMul, ScalarOp::kMinimum,
                                    ScalarOp::kMaximum};
};

}  // namespace rushlight
