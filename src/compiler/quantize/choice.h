// Which scheme the user has asked for, for each node.
#pragma once

#include "compiler/ir/module.h"
#include "compiler/quantize/scheme.h"

namespace rushlight {

/// Throws Error if an override names a module, a class or an op that there is none of.
/// `module` must be as imported, since passes drop some modules' nodes.
void check_overrides(const QuantizerConfig& settings, const Module& module);

/// The override that applies to `node`. A name beats a class, and a class an op. Among names the
/// longest wins, and among classes the innermost. Each covers all that its module contains.
std::optional<Scheme> override_for(const QuantizerConfig& settings, const Node& node);

/// What "op:" filters and the report call the node, or empty.
std::string_view op_name_of(const Node& node);

}  // namespace rushlight
