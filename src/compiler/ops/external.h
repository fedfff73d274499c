// A call of code that is not ours: an app's kernel, an NPU, or another runtime's delegate.
#pragma once

#include <string>
#include <vector>

#include "compiler/ir/op_def.h"

namespace rushlight {

/// Any inputs. Attributes: backend, kernel, label, integers, reals, and for the results dtypes,
/// ranks and sizes.
extern const OpDef kExternal;

/// format/external.h has the conventions of the backends that the runtime knows.
struct ExternalCall {
  std::string backend;
  std::string kernel;
  std::string label;  ///< Shown in profiles and reports.
  Values inputs;
  std::vector<Type> results;
  Shape integers;
  std::vector<double> reals;
};

Values call_external(Graph& graph, const ExternalCall& call);
KernelArguments external_arguments(const Node& node);

}  // namespace rushlight
