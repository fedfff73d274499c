#pragma once

#include "compiler/import/aten/scope.h"

namespace rushlight::aten {

/// Gathers the nodes that could not be translated into one message.
class ProblemReport {
 public:
  void add(const std::string& origin, const std::vector<Problem>& problems);
  /// Throws UnsupportedOpsError.
  void throw_if_any() const;

 private:
  std::string text_;
  std::vector<std::string> targets_;
  bool has_unknown_op_ = false;
};

}  // namespace rushlight::aten
