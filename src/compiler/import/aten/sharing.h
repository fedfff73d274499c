// Some ops return their argument's memory when its strides allow, and otherwise a copy. The graph
// does what PyTorch did for the example. That shows only if one of the two tensors is written to
// and the other is then read, and such a call is held to what the example had.
#pragma once

#include <functional>

#include "compiler/import/aten/call.h"

namespace rushlight::aten {

/// For an op whose result may share memory with an argument on some calls and not on others.
/// Returns whether the program can tell, which is known only when it is translated a second time.
bool sharing_shows(const Call& call);

/// For an op that shares the memory of "self" where `shares` is true of its layout. If the program
/// can tell, refuses the sizes and the inputs' strides that could change the example's outcome.
void hold_sharing_to_example(const Call& call, const std::function<bool(const Strided&)>& shares);

/// Notes the tensors of a call that asked `sharing_shows`, once it has its results.
void watch_sharing(Scope& scope, const Node& node, const std::vector<Item>& results);

/// The calls whose sharing shows. Whatever outlives the method must have been read last.
std::set<const Node*> calls_whose_sharing_shows(const Translation& translation);

/// The method's call structure, with the example's layout on each input that must have it.
std::string with_fixed_layouts(const Program& program, const Translation& translation);

}  // namespace rushlight::aten
