#include "compiler/backends/gpu/cells.h"

namespace rushlight::gpu {

bool has_quad_cells(const MemoryUse& use, Storage storage) {
  if (storage != Storage::kBuffer) return storage == Storage::kQuadTexture;
  return (use.reads_quads || use.writes_quads) && !use.writes_words;
}

std::string other_units(const std::string& name, const MemoryUse& use, bool has_quads) {
  std::string text;
  if (has_quads && use.reads_words)
    text += fmt::format("uint {0}_word(int at) {{ return {0}_quad(at >> 2)[at & 3]; }}\n", name);
  if (!has_quads && use.reads_quads) {
    text += fmt::format(
        "uvec4 {0}_quad(int at) {{ return uvec4({0}_word(4 * at), {0}_word(4 * at + 1), "
        "{0}_word(4 * at + 2), {0}_word(4 * at + 3)); }}\n",
        name);
  }
  if (!has_quads && use.writes_quads) {
    text += fmt::format(
        "void {0}_set_quad(int at, uvec4 value) {{ unrolled for (int i = 0; i < 4; i++) "
        "{0}_set_word(4 * at + i, value[i]); }}\n",
        name);
  }
  return text;
}

}  // namespace rushlight::gpu
