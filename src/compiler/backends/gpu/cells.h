// What the printers share. A shader sees each memory as an array of cells, words or quads.
#pragma once

#include "compiler/backends/gpu/shader.h"

namespace rushlight::gpu {

bool has_quad_cells(const MemoryUse& use, Storage storage);

/// In the printer's language, how to load the cell `at` and to store `value` in it.
struct Cells {
  std::string declarations;
  std::string load;
  std::string store;
};

/// In the shader language, those functions of MemoryUse whose unit is not the cell.
std::string other_units(const std::string& name, const MemoryUse& use, bool has_quads);

}  // namespace rushlight::gpu
