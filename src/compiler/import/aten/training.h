// Tells whether a program was exported in training mode in a way that changes its results.
#pragma once

#include <optional>
#include <string>

#include "compiler/import/aten/program.h"

namespace rushlight::aten {

/// Returns the evidence, such as "dropout is active in module head.0, model.py:12", or none.
std::optional<std::string> sign_of_training(const Program& program);

}  // namespace rushlight::aten
