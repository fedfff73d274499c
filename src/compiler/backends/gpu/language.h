// What differs between GPU backends: the form in which a file holds its shaders.
#pragma once

#include "compiler/backends/gpu/shader.h"

namespace rushlight::gpu {

struct Language {
  /// A whole compute shader, which needs no optional feature.
  std::string (*print)(const ShaderSource& source, const std::vector<Binding>& bindings);
  /// From that to what the file holds.
  std::vector<uint8_t> (*assemble)(const std::string& text);
  // What would exceed these becomes a texture.
  int max_buffers = INT32_MAX;  ///< In one shader, with the fault's.
  int64_t max_buffer_bytes = INT64_MAX;
};

extern const Language kSpirv;
extern const Language kWgsl;

}  // namespace rushlight::gpu
