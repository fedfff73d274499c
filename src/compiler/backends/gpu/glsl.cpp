#include "compiler/backends/gpu/glsl.h"

#include "compiler/backends/gpu/cells.h"

namespace rushlight::gpu {
namespace {

// The specialization constants follow Tile, and the two blocks ParameterHeader and Fault.
constexpr std::string_view kPrologue = R"(#version 450
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_samplerless_texture_functions : require
#define unrolled [[unroll]]
layout(local_size_x_id = 0) in;
#define INVOCATIONS int(gl_WorkGroupSize.x)
layout(constant_id = 1) const int LANES_X = 1;
layout(constant_id = 2) const int LANES_Y = 1;
layout(constant_id = 3) const int LANES_Z = 1;
layout(constant_id = 4) const int ROWS = 1;
layout(constant_id = 5) const int QUADS = 1;
layout(constant_id = 6) const int PAGE_SHIFT = 25;
layout(constant_id = 7) const int CHECKS_LOOPS = 0;
layout(binding = 0) uniform Parameters {{ int step; int round; int groups; int two; ivec4 words[{0}]; }} params;
layout(binding = 1) buffer Fault {{ uint kind; int step; uvec2 index; int dim; int size; }} fault;
#define ROUND params.round
#define parameter(i) params.words[(i) / 4][(i) % 4]
#define uniform_bits(i) uvec2(parameter(2 * (i)), parameter(2 * (i) + 1))
const uint INDEX_FAULT = {1}u;
const uint DIVISION_FAULT = {2}u;
const uint LOOP_FAULT = {3}u;
bool has_failed() {{ return fault.kind != 0u; }}
void raise(uint kind, uvec2 index, int dim, int size) {{
  if (atomicCompSwap(fault.kind, 0u, kind) != 0u) return;
  fault.step = params.step;
  fault.index = index;
  fault.dim = dim;
  fault.size = size;
}}
ivec3 texel(int at) {{ return ivec3(uint(at) % {4}u, uint(at) / {4}u % {5}u, uint(at) / {4}u / {5}u); }}
)";

// Once a driver has stopped an invocation's loops, the one here ends early too.
constexpr std::string_view kMain = R"(void main() {
  int group = int(gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x);
  if (gl_WorkGroupID.y > 0u && group >= params.groups) return;
  run(group, int(gl_LocalInvocationID.x));
  if (CHECKS_LOOPS != 0) {
    int iterations = 0;
    while (iterations < params.two) iterations++;
    if (iterations != 2) raise(LOOP_FAULT, uvec2(0u), 0, 0);
  }
}
)";

Cells buffer_cells(const std::string& name, bool has_quads, bool is_written, int first, int pages) {
  Cells cells;
  const std::string shift = has_quads ? "(PAGE_SHIFT - 2)" : "PAGE_SHIFT";
  for (int page = 0; page < pages; ++page) {
    const std::string array = fmt::format("{}_{}", name, page);
    cells.declarations += fmt::format(
        "layout(binding = {0}) {1}restrict buffer Block{0} {{ {2} {3}[]; }};\n", first + page,
        is_written ? "" : "readonly ", has_quads ? "uvec4" : "uint", array);
    const std::string cell =
        pages == 1 ? array + "[at]" : fmt::format("{}[at & ((1 << {}) - 1)]", array, shift);
    const std::string test =
        page + 1 < pages ? fmt::format("if (at >> {} == {}) ", shift, page) : "";
    cells.load += fmt::format("{}return {}; ", test, cell);
    cells.store += fmt::format("{}{{ {} = value; return; }} ", test, cell);
  }
  return cells;
}

// What is only read goes through the texture cache.
Cells texture_cells(const std::string& name, bool has_quads, const MemoryUse& use, int binding) {
  Cells cells;
  const std::string_view part = has_quads ? "" : ".x";
  if (use.writes()) {
    cells.declarations =
        fmt::format("layout(binding = {}, {}) {}uniform highp uimage2DArray {};\n", binding,
                    has_quads ? "rgba32ui" : "r32ui", use.reads() ? "" : "writeonly ", name);
    cells.load = fmt::format("return imageLoad({}, texel(at)){}; ", name, part);
    cells.store = fmt::format("imageStore({}, texel(at), uvec4(value)); ", name);
  } else {
    cells.declarations =
        fmt::format("layout(binding = {}) uniform utexture2DArray {};\n", binding, name);
    cells.load = fmt::format("return texelFetch({}, texel(at), 0){}; ", name, part);
  }
  return cells;
}

std::string memory_functions(const std::string& name, bool has_quads, const MemoryUse& use,
                             const Cells& cells) {
  const std::string_view type = has_quads ? "uvec4" : "uint";
  const std::string_view unit = has_quads ? "quad" : "word";
  std::string text = cells.declarations;
  if (use.reads()) text += fmt::format("{} {}_{}(int at) {{ {}}}\n", type, name, unit, cells.load);
  if (use.writes())
    text +=
        fmt::format("void {}_set_{}(int at, {} value) {{ {}}}\n", name, unit, type, cells.store);
  return text + other_units(name, use, has_quads);
}

// GLSL has no `alias name = type;`.
std::string with_macros(std::string text) {
  constexpr std::string_view kAlias = "alias ";
  for (size_t start = 0; (start = text.find(kAlias, start)) != std::string::npos;) {
    text[text.find('=', start)] = ' ';
    text[text.find(';', start)] = ' ';
    text.replace(start, kAlias.size(), "#define ");
  }
  return text;
}

}  // namespace

std::string print_glsl(const ShaderSource& source, const std::vector<Binding>& bindings) {
  std::string text =
      fmt::format(kPrologue, source.parameter_count / 4 + 1, +Fault::kIndex,
                  +Fault::kDivisionByZero, +Fault::kLoopCut, kTextureWidth, kTextureHeight);
  int next = kFirstMemoryBinding;
  for (size_t i = 0; i < bindings.size(); ++i) {
    const std::string name = fmt::format("m{}", i);
    const MemoryUse& use = source.memories[i];
    const bool has_quads = has_quad_cells(use, bindings[i].storage);
    text +=
        memory_functions(name, has_quads, use,
                         bindings[i].storage == Storage::kBuffer
                             ? buffer_cells(name, has_quads, use.writes(), next, bindings[i].pages)
                             : texture_cells(name, has_quads, use, next));
    next += bindings[i].pages;
  }
  return text.append(with_macros(source.text)).append(kMain);
}

}  // namespace rushlight::gpu
