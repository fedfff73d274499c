// Maps, copies, and the epilogues of other kernels.
#include <algorithm>

#include "compiler/backends/gpu/accessors.h"
#include "compiler/backends/gpu/kernels.h"
#include "compiler/backends/gpu/scalars.h"

namespace rushlight::gpu {
namespace {

// Reshapes tensors of one shape to the first one's order in memory, with the fewest dimensions
// that all of them allow, and at least one.
void coalesce(std::vector<Placement>& tensors) {
  const Strided first = tensors[0].where;
  std::vector<Strided> merged(tensors.size());
  for (const int dim : first.order()) {
    if (first.sizes[dim] == 1) continue;
    bool joins = merged[0].rank() > 0;
    for (size_t i = 0; joins && i < tensors.size(); ++i)
      joins = merged[i].strides.back() == tensors[i].where.strides[dim] * first.sizes[dim];
    for (size_t i = 0; i < tensors.size(); ++i) {
      if (!joins) {
        merged[i].sizes.emplace_back(1);
        merged[i].strides.emplace_back();
      }
      merged[i].sizes.back() = merged[i].sizes.back() * first.sizes[dim];
      merged[i].strides.back() = tensors[i].where.strides[dim];
    }
  }
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (merged[i].rank() == 0) merged[i] = {{1}, {1}};
    merged[i].offset = tensors[i].where.offset;
    tensors[i].where = merged[i];
  }
}

// A copy keeps every bit, so a float is moved as an integer of its size.
DType carrier_of(DType dtype) {
  if (!is_float(dtype)) return dtype;
  return size_of(dtype) == 2 ? DType::kI16 : size_of(dtype) == 4 ? DType::kI32 : DType::kI64;
}

}  // namespace

void add_writer(ShaderBuilder& shader, const Writer& writer) {
  const auto in_quads = [&](const Placement& x) {
    return writer.width == 4 && size_of(x.dtype) < 8;
  };
  std::vector<DType> dtypes;
  if (writer.is_epilogue) dtypes.push_back(DType::kF32);
  std::string body;
  for (size_t i = 0; i < writer.inputs.size(); ++i) {
    add_tensor(shader, fmt::format("in{}", i), writer.inputs[i], writer.lines, writer.along);
    dtypes.push_back(writer.inputs[i].dtype);
    body += in_quads(writer.inputs[i])
                ? fmt::format("  uvec4 bits{0} = in{0}_bits4(in{0}_line(line), j);\n", i)
                : fmt::format("  int line{0} = in{0}_line(line);\n", i);
  }
  add_tensor(shader, "y", writer.output, writer.lines, writer.along);
  add_evaluate(shader, writer.terms, dtypes, writer.sizes);

  const SymInt& size = writer.output.where.sizes[writer.along];
  body += "  uvec4 result = uvec4(0u);\n";
  for (int lane = 0; lane < writer.width; ++lane) {
    std::string value = writer.is_epilogue ? fmt::format("own[{}]", lane) : "";
    for (size_t i = 0; i < writer.inputs.size(); ++i) {
      value += value.empty() ? "" : ", ";
      value += in_quads(writer.inputs[i])
                   ? fmt::format("decode_{}(bits{}[{}])", name_of(writer.inputs[i].dtype), i, lane)
                   : fmt::format("in{0}_get(line{0}, j + {1})", i, lane);
    }
    const std::string statement =
        in_quads(writer.output)
            ? fmt::format("result[{}] = encode_{}(evaluate({}));", lane,
                          name_of(writer.output.dtype), value)
            : fmt::format("y_set(y_line(line), j + {}, evaluate({}));", lane, value);
    // What lies past the end must not be evaluated: it might divide by zero.
    body += lane == 0 || is_multiple_of_4(size) ? fmt::format("  {}\n", statement)
                                                : fmt::format("  if (j + {} < {}) {{ {} }}\n", lane,
                                                              shader.integer(size), statement);
  }
  if (in_quads(writer.output)) body += "  y_set_bits4(y_line(line), j, result);\n";
  shader.add("void write(int line, int j{}) {{\n{}}}", writer.is_epilogue ? ", vec4 own" : "",
             body);
}

namespace {

// `tensors` are the output and then the inputs.
ShaderSource write_elements(ShaderBuilder& shader, std::vector<Placement> tensors,
                            ExpressionView terms, Shape sizes) {
  coalesce(tensors);
  const Strided& where = tensors[0].where;
  const int last = where.rank() - 1;
  const int width = is_multiple_of_4(where.sizes[last]) ? 4 : 1;
  const Dims lines = row_major(last);
  add_writer(shader, {terms,
                      std::move(sizes),
                      {tensors.begin() + 1, tensors.end()},
                      tensors[0],
                      lines,
                      last,
                      width});

  const SymInt across = floor_div(where.sizes[last], width);
  const SymInt count = count_of(where, lines) * across;
  shader.define("ITEMS", count);
  shader.define("ACROSS", across);
  shader.define("WIDTH", width);
  shader.define_flag("IS_ONE_LINE", last == 0);
  return shader.finish("map", Geometry::kElements, {count});
}

}  // namespace

ShaderSource generate_copy(const StepOp::Copy& op, ShaderBuilder& shader) {
  std::vector<Placement> tensors = {op.out, op.x};
  for (Placement& tensor : tensors) tensor.dtype = carrier_of(tensor.dtype);
  return write_elements(shader, std::move(tensors), {}, {});
}

ShaderSource generate_map(const StepOp::Map& op, ShaderBuilder& shader) {
  const auto& [inputs, terms, sizes] = op.formula;
  std::vector<Placement> tensors = {op.out};
  tensors.insert(tensors.end(), inputs.begin(), inputs.end());
  return write_elements(shader, std::move(tensors), terms, {sizes.begin(), sizes.end()});
}

ShaderSource generate_iota(const StepOp::Iota& op, ShaderBuilder& shader) {
  const Placement& y = op.out;
  add_tensor(shader, "y", y, {0});
  shader.define("ITEMS", y.where.sizes[0]);
  return shader.finish("iota", Geometry::kElements, {y.where.sizes[0]});
}

}  // namespace rushlight::gpu
