// Some ops alias their argument when its strides allow, and otherwise copy it. The graph does what
// PyTorch did for the example. The difference is observable only if one of the two tensors is
// written and the other is then read, and such a call gets checks that it matches the example.
#pragma once

#include <functional>

#include "compiler/import/aten/call.h"

namespace rushlight::aten {

/// For an op whose result may or may not alias an argument, returns whether the program can observe
/// the difference. That is known only when the method is translated a second time.
bool is_aliasing_observable(const Call& call);

/// For an op that aliases "self" when `shares` is true of its layout. If that is observable, it
/// rejects the sizes and input strides that could change the outcome from the example's.
void require_example_aliasing(const Call& call, const std::function<bool(const Strided&)>& shares);

/// Records the arguments and results of a call that asked `is_aliasing_observable`.
void record_aliasing(Scope& scope, const Node& node, const std::vector<Item>& results);

/// Everything that outlives the method, such as outputs and state, must have been read beforehand.
std::set<const Node*> calls_with_observable_aliasing(const Translation& translation);

/// The method's call structure, with the example's layout on each input that must have it.
std::string with_fixed_layouts(const Program& program, const Translation& translation);

}  // namespace rushlight::aten
