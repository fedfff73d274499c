#pragma once

#include "compiler/backends/gpu/language.h"
#include "compiler/lower/lowered.h"

namespace rushlight::gpu {

using ShaderObserver = std::function<void(const std::string& text)>;

/// Gives each step on the device its shader, and each buffer there its storage. Steps that would
/// have equal shaders share one. It comes before memory is planned.
void generate_shaders(LoweredProgram& program, const Language& language, bool uses_textures,
                      const ShaderObserver& observer = {});

}  // namespace rushlight::gpu
