// Shaders read the same panels as the CPU's kernels: format/panels.h. A quad of a line is four
// channels, and in the integer layouts four or eight values of each.
#include "compiler/backends/gpu/accessors.h"
#include "compiler/backends/gpu/scalars.h"
#include "format/panels.h"

namespace rushlight::gpu {
namespace {

void add_weight_elements(ShaderBuilder& shader, std::string_view name, const Placement& weight) {
  const int64_t size = lane_size(weight.layout, weight.dtype);
  const int64_t depth = lane_depth(weight.layout, weight.dtype);
  const int64_t width = weight.layout == Layout::kStrided ? 1 : kPanelWidth;
  const std::string lane = fmt::format("start + quotient(n, {0}) * {1} + rest(n, {0}) * {2}", width,
                                       shader.integer(weight.where.strides[0]), size);
  const std::string line_stride = shader.integer(weight.where.strides[1]);
  std::string line = fmt::format("quotient(k, {})", depth);
  std::string multiplier = "1u";
  if (weight.layout == Layout::kScaledNibblePanels) {
    constexpr int64_t kBlock = kScaledBlockGroups * kScaledGroup;
    line = fmt::format("({} + quotient(k, {}) + 1)", line, kBlock);
    shader.add(
        "int {}_multiplier_place(int start, int n, int k) {{ return {} + quotient(k, {}) * {} * {} "
        "+ quotient(rest(k, {}), {}); }}",
        name, lane, kBlock, multiplier_line(kBlock), line_stride, kBlock, kScaledGroup);
    multiplier = fmt::format("{0}_bits({0}_multiplier_place(start, n, k))", name);
  }
  shader.add("int {}_place(int start, int n, int k) {{ return {} + {} * {} + rest(k, {}); }}", name,
             lane, line, line_stride, size);
  std::string bits = fmt::format("{0}_bits({0}_place(start, n, k))", name);
  if (has_nibbles(weight.layout)) {
    bits = fmt::format("((bitfieldExtract({}, k & 4, 4) - {}u) * {}) & 0xFFu", bits, kNibbleBias,
                       multiplier);
  }
  shader.add("{} {}_element_bits(int start, int n, int k) {{ return {}; }}",
             size_of(weight.dtype) == 8 ? "uvec2" : "uint", name, bits);
  shader.add(
      "float {0}_element(int start, int n, int k) {{ return "
      "float(decode_{1}({0}_element_bits(start, n, k))); }}",
      name, name_of(weight.dtype));
}

std::string channels_of(ShaderBuilder& shader, std::string_view name, const Placement& weight,
                        bool is_aligned) {
  const std::string memory = shader.memory(weight);
  const std::string at = fmt::format("{}_place(start, n, k)", name);
  if (is_aligned && weight.layout == Layout::kStrided)
    return fmt::format("{0}_get4({0}_place(start, 0, k), n)", name);
  if (is_aligned && weight.layout == Layout::kPanels) {
    if (weight.dtype == DType::kF32)
      return fmt::format("uintBitsToFloat({}_quad({} >> 2))", memory, at);
    if (weight.dtype == DType::kI8) return fmt::format("int8_values({}_word({} >> 2))", memory, at);
    return fmt::format("{0}_values({1}_quad({2} >> 3), n & 4)", name_of(weight.dtype), memory, at);
  }
  const std::string last = shader.integer(weight.where.sizes[0] - 1);
  std::string list;
  for (int i = 0; i < 4; ++i)
    list +=
        fmt::format("{}{}_element(start, min(n + {}, {}), k)", i > 0 ? ", " : "", name, i, last);
  return fmt::format("vec4({})", list);
}

std::string block_of(ShaderBuilder& shader, std::string_view name, const Placement& weight,
                     bool is_aligned) {
  const Strided& where = weight.where;
  const std::string quad =
      fmt::format("{}_quad({}_place(start, n, k) >> 4)", shader.memory(weight), name);
  if (is_aligned && weight.layout == Layout::kNibblePanels)
    return fmt::format("nibble_block({} >> uint(k & 4))", quad);
  if (is_aligned && weight.layout == Layout::kScaledNibblePanels) {
    return fmt::format(
        "scaled_nibble_block({0} >> uint(k & 4), {1}_quad({2}_multiplier_place(start, n, k) >> 4) "
        ">> uint(({2}_multiplier_place(start, n, k) & 3) * 8))",
        quad, shader.memory(weight), name);
  }
  if (is_aligned && weight.layout == Layout::kDotPanels && weight.dtype == DType::kI8)
    return fmt::format("int8_block({})", quad);

  const bool runs_along_k = weight.layout == Layout::kStrided && where.strides[1] == 1;
  if (runs_along_k) add_tensor(shader, fmt::format("{}_rows", name), weight, {}, 1);
  std::string list;
  for (int i = 0; i < 4; ++i) {
    list += i > 0 ? ",\n    " : "";
    if (runs_along_k) {
      list += fmt::format("{0}_rows_get4({0}_place(start, min(n + {1}, {2}), 0), k)", name, i,
                          shader.integer(where.sizes[0] - 1));
      continue;
    }
    const std::string column = fmt::format("{}_channels(start, n, k + {})", name, i);
    list += i == 0 || is_multiple_of_4(where.sizes[1])
                ? column
                : fmt::format("k + {} < {} ? {} : vec4(0.0)", i, shader.integer(where.sizes[1]),
                              column);
  }
  return fmt::format("{}(mat4({}))", runs_along_k ? "transpose" : "", list);
}

}  // namespace

void add_weight(ShaderBuilder& shader, std::string_view name, const Placement& weight,
                bool is_n_aligned) {
  Dims others = row_major(weight.where.rank());
  others.erase(others.begin(), others.begin() + 2);
  add_tensor(shader, name, weight, others, 0);
  add_weight_elements(shader, name, weight);
  const std::string channels = channels_of(shader, name, weight, is_n_aligned);
  shader.add("vec4 {}_channels(int start, int n, int k) {{ return {}; }}", name, channels);
  const std::string block = block_of(shader, name, weight, is_n_aligned);
  shader.add("mat4 {}_block(int start, int n, int k) {{ return {}; }}", name, block);
}

}  // namespace rushlight::gpu
