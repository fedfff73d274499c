#include "compiler/backends/gpu/accessors.h"

#include <algorithm>
#include <ranges>

#include "compiler/backends/gpu/scalars.h"

namespace rushlight::gpu {
namespace {

int64_t stored_size(const ShaderBuilder& shader, const Placement& tensor) {
  const bool is_weight = shader.buffer_of(tensor).space == Buffer::Space::kSegment;
  return is_weight ? size_of(tensor.dtype) : padded_size_of(tensor.dtype);
}

// A call that has failed goes on to the end of its partition, and must leave no debris in a state.
std::string_view guard_of(const ShaderBuilder& shader, const Placement& tensor) {
  return shader.buffer_of(tensor).space == Buffer::Space::kState ? "if (has_failed()) { return; } "
                                                                 : "";
}

bool has_aligned_quads(const Strided& where, int along) {
  return where.strides[along] == 1 && is_multiple_of_4(where.sizes[along]) &&
         is_multiple_of_4(where.offset) &&
         std::ranges::all_of(without(row_major(where.rank()), along), [&](int dim) {
           return where.sizes[dim] == 1 || is_multiple_of_4(where.strides[dim]);
         });
}

void add_elements(ShaderBuilder& shader, std::string_view name, const Placement& tensor) {
  const std::string memory = shader.memory(tensor);
  const std::string_view guard = guard_of(shader, tensor);
  const int64_t size = stored_size(shader, tensor);
  if (size == 8) {
    shader.add("uvec2 {0}_bits(int at) {{ return uvec2({1}_word(2 * at), {1}_word(2 * at + 1)); }}",
               name, memory);
    shader.add(
        "void {0}_put_bits(int at, uvec2 bits) {{ {2}{1}_set_word(2 * at, bits.x); "
        "{1}_set_word(2 * at + 1, bits.y); }}",
        name, memory, guard);
  } else if (size == 4) {
    shader.add("uint {}_bits(int at) {{ return {}_word(at); }}", name, memory);
    shader.add("void {}_put_bits(int at, uint bits) {{ {}{}_set_word(at, bits); }}", name, guard,
               memory);
  } else {
    shader.add(
        "uint {}_bits(int at) {{ return bitfieldExtract({}_word(at >> {}), (at & {}) * {}, {}); }}",
        name, memory, size == 1 ? 2 : 1, 4 / size - 1, 8 * size, 8 * size);
  }
  const std::string_view type = type_of(tensor.dtype);
  shader.add("{0} {1}_at(int at) {{ return decode_{2}({1}_bits(at)); }}", type, name,
             name_of(tensor.dtype));
  shader.add("void {1}_put(int at, {0} value) {{ {1}_put_bits(at, encode_{2}(value)); }}", type,
             name, name_of(tensor.dtype));
}

void add_quads(ShaderBuilder& shader, std::string_view name, const Placement& tensor, int along) {
  if (stored_size(shader, tensor) == 4 && has_aligned_quads(tensor.where, along)) {
    const std::string memory = shader.memory(tensor);
    shader.add("uvec4 {}_bits4(int line, int j) {{ return {}_quad((line + j) >> 2); }}", name,
               memory);
    shader.add(
        "void {}_set_bits4(int line, int j, uvec4 bits) {{ {}{}_set_quad((line + j) >> 2, bits); "
        "}}",
        name, guard_of(shader, tensor), memory);
  } else {
    const SymInt& size = tensor.where.sizes[along];
    std::string loads;
    std::string stores;
    for (int i = 0; i < 4; ++i) {
      const std::string at = fmt::format("line + (j + {}) * {}_step", i, name);
      const std::string is_inside = i == 0 || is_multiple_of_4(size)
                                        ? "true"
                                        : fmt::format("j + {} < {}", i, shader.integer(size));
      loads += fmt::format("\n  if ({}) {{ bits[{}] = {}_bits({}); }}", is_inside, i, name, at);
      stores += fmt::format("\n  if ({}) {{ {}_put_bits({}, bits[{}]); }}", is_inside, name, at, i);
    }
    shader.add(
        "uvec4 {}_bits4(int line, int j) {{\n  uvec4 bits = uvec4(0u);{}\n  return bits;\n}}", name,
        loads);
    shader.add("void {}_set_bits4(int line, int j, uvec4 bits) {{{}\n}}", name, stores);
  }
  shader.add(R"(vec4 {0}_get4(int line, int j) {{
  uvec4 bits = {0}_bits4(line, j);
  return vec4(decode_{1}(bits.x), decode_{1}(bits.y), decode_{1}(bits.z), decode_{1}(bits.w));
}})",
             name, name_of(tensor.dtype));
  shader.add(
      "void {0}_set4(int line, int j, vec4 values) {{ {0}_set_bits4(line, j, "
      "floatBitsToUint(values)); }}",
      name);
}

}  // namespace

bool is_multiple_of_4(const SymInt& value) {
  return value.offset() % 4 == 0 &&
         std::ranges::all_of(value.monomials(),
                             [](const Monomial& term) { return term.coefficient % 4 == 0; });
}

Dims without(Dims dims, int dim) {
  std::erase(dims, dim);
  return dims;
}

SymInt count_of(const Strided& where, const Dims& dims) {
  return product(permuted(where.sizes, dims));
}

std::string offset_in(ShaderBuilder& shader, const Strided& where, const Dims& dims) {
  // Dimensions that step as one are taken together, which spares divisions. Innermost first.
  std::vector<std::pair<SymInt, SymInt>> runs;
  for (const int dim : std::views::reverse(dims)) {
    if (where.sizes[dim] == 0) return "0";
    if (where.sizes[dim] == 1) continue;
    if (!runs.empty() && where.strides[dim] == runs.back().first * runs.back().second) {
      runs.back().first = runs.back().first * where.sizes[dim];
    } else {
      runs.emplace_back(where.sizes[dim], where.strides[dim]);
    }
  }
  std::string sum = "0";
  SymInt below = 1;
  for (size_t i = 0; i < runs.size(); ++i) {
    const auto& [size, stride] = runs[i];
    if (stride != 0) {
      std::string index = i == 0 ? "i" : fmt::format("quotient(i, {})", shader.integer(below));
      if (i + 1 < runs.size()) index = fmt::format("rest({}, {})", index, shader.integer(size));
      sum += fmt::format(" + {} * {}", index, shader.integer(stride));
    }
    below = below * size;
  }
  return sum;
}

void add_tensor(ShaderBuilder& shader, std::string_view name, const Placement& tensor,
                const Dims& lines, int along) {
  const std::string start = shader.offset(tensor.where.offset);
  shader.add("int {}_line(int i) {{ return {} + {}; }}", name, start,
             offset_in(shader, tensor.where, lines));
  add_elements(shader, name, tensor);
  if (along == kNoDim) return;

  const std::string_view type = type_of(tensor.dtype);
  shader.define(fmt::format("{}_step", name), tensor.where.strides[along]);
  shader.add("{0} {1}_get(int line, int j) {{ return {1}_at(line + j * {1}_step); }}", type, name);
  shader.add("void {1}_set(int line, int j, {0} value) {{ {1}_put(line + j * {1}_step, value); }}",
             type, name);
  add_quads(shader, name, tensor, along);
}

}  // namespace rushlight::gpu
