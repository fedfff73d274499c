#pragma once

#include <string>
#include <string_view>

namespace rushlight::gpu::wgsl {

/// From definitions in the shader language to WGSL, with the `#repeat` lines of format/gpu.h.
/// A function with no body, or a global with no value, is one that the caller defines. Names change
/// as safe_name() says, and a global that is not `const` becomes a function.
std::string translate(std::string_view source);

}  // namespace rushlight::gpu::wgsl
