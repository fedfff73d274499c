// For each op that runs on a GPU, what binds a step's operands to its source in shaders/kernels/.
// runtime/reference/kernels.h says what the operands and attributes are. Any strides will do.
#pragma once

#include "compiler/backends/gpu/shader.h"

namespace rushlight::gpu {

using Generator = ShaderSource (*)(ShaderBuilder& shader);

/// Null if there is none for the op of that name.
Generator generator_for(std::string_view op);

// elementwise.cpp
ShaderSource generate_map(ShaderBuilder& shader);
ShaderSource generate_iota(ShaderBuilder& shader);

/// Defines `write(int line, int j)`, which evaluates `terms` for `width` elements, 1 or 4, of a
/// line of `output`. As an epilogue it has a third argument, a vec4 that is input 0.
struct Writer {
  ExpressionView terms;
  Shape sizes;
  std::vector<Placement> inputs;
  Placement output;
  Dims lines;
  int along = 0;
  int width = 4;
  bool is_epilogue = false;
};
void add_writer(ShaderBuilder& shader, const Writer& writer);

// indexing.cpp
ShaderSource generate_gather(ShaderBuilder& shader);
ShaderSource generate_lookup(ShaderBuilder& shader);
ShaderSource generate_scatter(ShaderBuilder& shader);
ShaderSource generate_search(ShaderBuilder& shader);
ShaderSource generate_take(ShaderBuilder& shader);
ShaderSource generate_dequantizing_take(ShaderBuilder& shader);

// lines.cpp
ShaderSource generate_arg_reduce(ShaderBuilder& shader);
ShaderSource generate_attention(ShaderBuilder& shader);
ShaderSource generate_pool(ShaderBuilder& shader);
ShaderSource generate_recurrence(ShaderBuilder& shader);
ShaderSource generate_reduce(ShaderBuilder& shader);
ShaderSource generate_row_op(ShaderBuilder& shader);
ShaderSource generate_scan(ShaderBuilder& shader);

// products.cpp
ShaderSource generate_conv(ShaderBuilder& shader);
ShaderSource generate_linear(ShaderBuilder& shader);
ShaderSource generate_matmul(ShaderBuilder& shader);

/// Defines what library/window.shader needs, for the step's first input and its output.
void add_window(ShaderBuilder& shader, const SymInt& height, const SymInt& width);

}  // namespace rushlight::gpu
