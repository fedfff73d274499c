// For each op that runs on a GPU, what binds a step's operands to its source in shaders/kernels/.
// Any strides will do.
#pragma once

#include "compiler/backends/gpu/shader.h"
#include "format/operands.h"

namespace rushlight::gpu {

/// The operands of a step, such as `StepOp::Conv`.
using StepOp = operands::Catalog<RecordReader<Placement, SymInt>>;

using Generator = ShaderSource (*)(ShaderBuilder& shader);

/// Null if there is none for the op of that name.
Generator generator_for(std::string_view op);

// elementwise.cpp
ShaderSource generate_copy(const StepOp::Copy& op, ShaderBuilder& shader);
ShaderSource generate_map(const StepOp::Map& op, ShaderBuilder& shader);
ShaderSource generate_iota(const StepOp::Iota& op, ShaderBuilder& shader);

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
ShaderSource generate_gather(const StepOp::Gather& op, ShaderBuilder& shader);
ShaderSource generate_lookup(const StepOp::Lookup& op, ShaderBuilder& shader);
ShaderSource generate_scatter(const StepOp::Scatter& op, ShaderBuilder& shader);
ShaderSource generate_search(const StepOp::Search& op, ShaderBuilder& shader);
ShaderSource generate_take(const StepOp::Take& op, ShaderBuilder& shader);
ShaderSource generate_dequantizing_take(const StepOp::DequantizingTake& op, ShaderBuilder& shader);

// lines.cpp
ShaderSource generate_arg_reduce(const StepOp::ArgReduce& op, ShaderBuilder& shader);
ShaderSource generate_attention(const StepOp::Attention& op, ShaderBuilder& shader);
ShaderSource generate_pool(const StepOp::Pooling& op, ShaderBuilder& shader);
ShaderSource generate_recurrence(const StepOp::Recurrence& op, ShaderBuilder& shader);
ShaderSource generate_reduce(const StepOp::Reduce& op, ShaderBuilder& shader);
ShaderSource generate_norm(const StepOp::Norm& op, ShaderBuilder& shader);
ShaderSource generate_quantize_rows(const StepOp::QuantizeRows& op, ShaderBuilder& shader);
ShaderSource generate_softmax(const StepOp::Softmax& op, ShaderBuilder& shader);
ShaderSource generate_scan(const StepOp::Scan& op, ShaderBuilder& shader);

// products.cpp
ShaderSource generate_conv(const StepOp::Layer& op, ShaderBuilder& shader);
/// Defines what `checked_position` needs.
void define_dimension(ShaderBuilder& shader, const Placement& tensor, int dim, bool wraps);
ShaderSource generate_linear(const StepOp::Layer& op, ShaderBuilder& shader);
ShaderSource generate_matmul(const StepOp::Matmul& op, ShaderBuilder& shader);

/// Defines what library/window.shader needs.
void add_window(ShaderBuilder& shader, const StepOp::Window& window, const Placement& x,
                const Placement& out);

}  // namespace rushlight::gpu
