// Tells whether a program was exported in training mode in a way that changes its results.
#pragma once

#include <optional>
#include <string>

#include "compiler/import/aten/program.h"

namespace rushlight::aten {

/// What shows that it was, such as "dropout is active in module head.0, model.py:12".
std::optional<std::string> sign_of_training(const Program& program);

}  // namespace rushlight::aten
