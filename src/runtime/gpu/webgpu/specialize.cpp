#include "runtime/gpu/webgpu/specialize.h"

#include <charconv>

namespace rushlight::gpu::webgpu {
namespace {

// Far beyond what the compiler writes. They keep a damaged file from taking all memory or stack.
constexpr size_t kMaxLength = size_t{16} << 20;
constexpr int kMaxDepth = 8;

std::string_view take_until(char separator, std::string_view& text) {
  const std::string_view part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(part.size() + 1, text.size()));
  return part;
}

size_t count_of(std::string_view factors, const Tile& tile) {
  uint64_t count = 1;
  while (!factors.empty()) {
    const std::string_view word = take_until(' ', factors);
    uint32_t factor = word == "ROWS" ? tile.rows : word == "QUADS" ? tile.quads : 0;
    std::from_chars(word.data(), word.data() + word.size(), factor);
    count = std::min<uint64_t>(count * factor, kMaxLength);
  }
  return static_cast<size_t>(count);
}

// Takes lines up to the `#end` of this depth, or at depth 0 all of them.
bool expand(std::string_view& rest, const Tile& tile, int depth, std::string& text) {
  while (!rest.empty()) {
    std::string_view line = take_until('\n', rest);
    if (line == "#end") return depth > 0;
    if (!line.starts_with("#repeat ")) {
      text.append(line) += '\n';
      continue;
    }
    take_until(' ', line);
    const std::string_view name = take_until(' ', line);
    std::string body;
    if (depth == kMaxDepth || !expand(rest, tile, depth + 1, body)) return false;
    for (size_t i = 0, count = count_of(line, tile); i < count; ++i) {
      text.append("{ let ").append(name).append(" = ").append(std::to_string(i)).append("i;\n");
      if (text.append(body).append("}\n").size() > kMaxLength) return false;
    }
  }
  return depth == 0;
}

}  // namespace

Result<std::string> specialize(std::string_view stored, const Tile& tile) {
  const std::pair<const char*, uint32_t> constants[] = {{"INVOCATIONS", tile.invocations},
                                                        {"LANES_X", tile.lanes_x},
                                                        {"LANES_Y", tile.lanes_y},
                                                        {"LANES_Z", tile.lanes_z},
                                                        {"ROWS", tile.rows},
                                                        {"QUADS", tile.quads},
                                                        {"PAGE_SHIFT", tile.page_shift},
                                                        {"CHECKS_LOOPS", tile.checks_loops}};
  std::string text;
  for (const auto& [name, value] : constants)
    text.append("const ").append(name).append(" = ").append(std::to_string(value)).append("i;\n");
  if (expand(stored, tile, 0, text)) return text;
  return Status(ErrorCode::kInvalidFile, "the file is damaged: a shader's loops are not valid");
}

}  // namespace rushlight::gpu::webgpu
