// The tuned CPU kernels, and the choice of instruction set.
#pragma once

#include <span>
#include <string_view>

#include "rushlight/program.h"

namespace rushlight {

/// The instruction sets that this build has and this CPU runs, fastest first: the last is always
/// "portable". docs/kernels.md lists them.
std::span<const std::string_view> available_isas();

/// The kernels for one of available_isas(), or an error that lists them.
Result<KernelLibrary> cpu_kernels(std::string_view isa);

}  // namespace rushlight
