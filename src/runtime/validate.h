#pragma once

#include <cstddef>
#include <span>

#include "rushlight/program.h"

namespace rushlight {

/// Checks a file's header, its FlatBuffer and every index in it, and returns the FlatBuffer's root.
/// What depends on a call's sizes is checked by the interpreter.
Result<const schema::Program*> validate(std::span<const std::byte> file);

}  // namespace rushlight
