// Whole shaders for WebGPU.
#include "base/arithmetic.h"
#include "compiler/backends/gpu/cells.h"
#include "compiler/backends/gpu/language.h"
#include "compiler/backends/gpu/wgsl/translate.h"

namespace rushlight::gpu {
namespace wgsl {
namespace {

// The two structs follow ParameterHeader and Fault.
constexpr std::string_view kPrologue =
    R"(struct Parameters {{ step: i32, round: i32, groups: i32, two: i32, words: array<vec4<i32>, {0}> }}
struct Fault {{ kind: atomic<u32>, step: i32, index: vec2<u32>, dim: i32, size: i32, is_claimed: atomic<u32> }}
@group(0) @binding(0) var<uniform> params: Parameters;
@group(0) @binding(1) var<storage, read_write> fault: Fault;
const INDEX_FAULT = {1}u;
const DIVISION_FAULT = {2}u;
const LOOP_FAULT = {3}u;
fn ROUND() -> i32 {{ return params.round; }}
fn parameter_(i: i32) -> i32 {{ return params.words[i >> 2u][i & 3i]; }}
fn has_failed_() -> bool {{ return atomicLoad(&fault.kind) != 0u; }}
fn raise_(kind: u32, index: vec2<u32>, dim: i32, size: i32) {{
  if atomicExchange(&fault.is_claimed, 1u) != 0u {{ return; }}
  atomicStore(&fault.kind, kind);
  fault.step = params.step;
  fault.index = index;
  fault.dim = dim;
  fault.size = size;
}}
fn texel(at: i32) -> vec2<u32> {{ return vec2(u32(at) % {4}u, u32(at) / {4}u % {5}u); }}
fn layer(at: i32) -> u32 {{ return u32(at) / {4}u / {5}u; }}
fn float_from_bits(bits: u32) -> f32 {{ return bitcast<f32>(bits); }}
fn unknown_zero() -> u32 {{ return u32(params.two) >> 2u; }}
fn fence1(x: f32) -> f32 {{ return bitcast<f32>(bitcast<u32>(x) | unknown_zero()); }}
fn fence2(x: vec2<f32>) -> vec2<f32> {{ return vec2(fence1(x.x), fence1(x.y)); }}
fn fence4(x: vec4<f32>) -> vec4<f32> {{ return vec4(fence2(x.xy), fence2(x.zw)); }}
)";

// What that and the runtime define, in the shader language.
constexpr std::string_view kDeclarations = R"(
const int INVOCATIONS; const int LANES_X; const int LANES_Y; const int LANES_Z;
const int ROWS; const int QUADS; const uint INDEX_FAULT; const uint DIVISION_FAULT;
int ROUND;
int parameter(int i);
bool has_failed();
void raise(uint kind, uvec2 index, int dim, int size);
uvec2 uniform_bits(int i) { return uvec2(parameter(2 * i), parameter(2 * i + 1)); }
)";

// Once a driver has stopped an invocation's loops, the one here ends early too.
constexpr std::string_view kMain = R"(@compute @workgroup_size(INVOCATIONS)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(num_workgroups) count: vec3<u32>,
        @builtin(local_invocation_index) lane: u32) {{
 {}
  let group = i32(id.y * count.x + id.x);
  if id.y > 0u && group >= params.groups {{ return; }}
  run_(group, i32(lane));
  if CHECKS_LOOPS != 0i {{
    var iterations = 0i;
    while iterations < params.two {{ iterations++; }}
    if iterations != 2i {{ raise_(LOOP_FAULT, vec2(0u), 0i, 0i); }}
  }}
}}
)";

// `uses` gains a statement for each variable: a pipeline's layout has only those that are used.
Cells buffer_cells(const std::string& name, bool has_quads, bool is_written, int first, int pages,
                   std::string& uses) {
  Cells cells;
  const std::string shift = has_quads ? "u32(PAGE_SHIFT - 2i)" : "u32(PAGE_SHIFT)";
  for (int page = 0; page < pages; ++page) {
    const std::string array = fmt::format("{}_{}", name, page);
    cells.declarations +=
        fmt::format("@group(0) @binding({}) var<storage, {}> {}: array<{}>;\n", first + page,
                    is_written ? "read_write" : "read", array, has_quads ? "vec4<u32>" : "u32");
    uses += fmt::format(" _ = arrayLength(&{});", array);
    const std::string cell =
        pages == 1 ? array + "[at]" : fmt::format("{}[at & ((1i << {}) - 1i)]", array, shift);
    const auto on_page = [&](const std::string& action) {
      return page + 1 == pages ? action
                               : fmt::format("if (at >> {}) == {}i {{ {}}} ", shift, page, action);
    };
    cells.load += on_page(fmt::format("return {}; ", cell));
    cells.store += on_page(fmt::format("{} = value; return; ", cell));
  }
  return cells;
}

Cells texture_cells(const std::string& name, bool has_quads, const MemoryUse& use, int binding,
                    std::string& uses) {
  const std::string type = use.writes() ? fmt::format("texture_storage_2d_array<{}, {}>",
                                                      has_quads ? "rgba32uint" : "r32uint",
                                                      use.reads() ? "read_write" : "write")
                                        : "texture_2d_array<u32>";
  uses += fmt::format(" _ = textureNumLayers({});", name);
  return {fmt::format("@group(0) @binding({}) var {}: {};\n", binding, name, type),
          fmt::format("return textureLoad({}, texel(at), layer(at){}){}; ", name,
                      use.writes() ? "" : ", 0i", has_quads ? "" : ".x"),
          fmt::format("textureStore({}, texel(at), layer(at), vec4<u32>(value)); ", name)};
}

std::string print(const ShaderSource& source, const std::vector<Binding>& bindings) {
  std::string text = fmt::format(
      kPrologue, ceil_div<size_t>(std::max<size_t>(source.parameter_count, 1), 4), +Fault::kIndex,
      +Fault::kDivisionByZero, +Fault::kLoopCut, kTextureWidth, kTextureHeight);
  std::string common(kDeclarations);
  std::string uses;
  int next = kFirstMemoryBinding;
  for (size_t i = 0; i < bindings.size(); ++i) {
    const std::string name = fmt::format("m{}", i);
    const MemoryUse& use = source.memories[i];
    const bool has_quads = has_quad_cells(use, bindings[i].storage);
    const Cells cells =
        bindings[i].storage == Storage::kBuffer
            ? buffer_cells(name, has_quads, use.writes(), next, bindings[i].pages, uses)
            : texture_cells(name, has_quads, use, next, uses);
    next += bindings[i].pages;

    const std::string_view type = has_quads ? "vec4<u32>" : "u32";
    const std::string_view unit = has_quads ? "quad" : "word";
    text += cells.declarations;
    if (use.reads())
      text += fmt::format("fn {}_{}_(at: i32) -> {} {{ {}}}\n", name, unit, type, cells.load);
    if (use.writes())
      text +=
          fmt::format("fn {}_set_{}_(at: i32, value: {}) {{ {}}}\n", name, unit, type, cells.store);
    common += fmt::format("{0} {1}_{2}(int at); void {1}_set_{2}(int at, {0} value);\n",
                          has_quads ? "uvec4" : "uint", name, unit);
    common += other_units(name, use, has_quads);
  }
  return text + translate(common + source.text) + fmt::format(kMain, uses);
}

}  // namespace
}  // namespace wgsl

// These are WebGPU's default limits.
const Language kWgsl = {
    .print = wgsl::print,
    .assemble =
        [](const std::string& text) { return std::vector<uint8_t>(text.begin(), text.end()); },
    .max_buffers = 8,
    .max_buffer_bytes = int64_t{256} << 20,
};

}  // namespace rushlight::gpu
