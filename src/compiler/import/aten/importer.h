#pragma once

#include <span>
#include <string>

#include "compiler/import/aten/program.h"
#include "compiler/ir/module.h"

namespace rushlight::aten {

/// A program and the method that it becomes.
struct MethodSource {
  std::string name;
  std::string origin;  ///< The file, for messages.
  Program program;
  bool allows_custom_ops = true;
};

/// Translates the programs into pure graphs. Whatever attribute one writes to becomes state,
/// however the export labels it. With `share_state`, all methods' attributes of that name are that
/// one state.
///
/// Throws Error, or UnsupportedOpsError listing every op that cannot be translated.
Module import_module(std::span<const MethodSource> sources, bool share_state);

}  // namespace rushlight::aten
