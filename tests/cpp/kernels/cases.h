// The calls that harness.cpp makes of each tuned kernel and of its reference.
#pragma once

#include <string>
#include <vector>

#include "format/expression.h"
#include "kernels/operand.h"

namespace rushlight::test {

/// The most that rounding to float32 changes a number, relative to it.
inline constexpr double kRounding = 0x1p-24;

/// An element may be off by `absolute + relative * |expected|`. NaNs and infinities must match.
struct Tolerance {
  double absolute = 0;
  double relative = 0;
  int64_t levels = 0;  ///< Instead, for an integer. Instruction sets must still agree on it.
};

/// For a sum of products of numbers in [-1, 1]. Each of the n steps rounds a partial sum of about
/// sqrt(n) / 3, and those errors add up as a random walk to some n / 6 roundings: allow 4n.
inline Tolerance sum_of(int64_t terms) {
  return {4 * kRounding * static_cast<double>(terms + 2), 16 * kRounding};
}

struct Case {
  std::string name;
  std::vector<Operand> inputs;
  Operand output;
  std::vector<int64_t> integers = {};
  Tolerance tolerance = {};
  std::vector<Term> expression = {};
  std::vector<double> reals = {};
  bool is_in_place = false;                   ///< The output is an input too, before the others.
  bool fails = false;                         ///< Both kernels must give the same error.
  std::vector<Operand> further_outputs = {};  ///< These must match exactly.
};

using Cases = std::vector<Case>;

// Terms, for writing expressions.
inline Term input(int64_t slot, DType dtype = DType::kF32) {
  return {.op = ScalarOp::kInput, .dtype = dtype, .immediate = Scalar::of_integer(slot)};
}
inline Term constant(float value) {
  return {.op = ScalarOp::kConstant, .immediate = Scalar::of_real(value)};
}
inline Term size(int64_t slot) {
  return {.op = ScalarOp::kSize, .dtype = DType::kI64, .immediate = Scalar::of_integer(slot)};
}
inline Term term(ScalarOp op, std::array<uint8_t, 3> operands, DType dtype = DType::kF32) {
  return {.op = op, .dtype = dtype, .operands = operands};
}

/// Such as "[2, 3]", for the name of a case.
std::string text_of(const Shape& shape);

/// Adds `plain` with each kind of float epilogue. The output's channels are innermost in `storage`.
void add_with_epilogues(Cases& cases, const Case& plain, int channel_dim, const Storage& storage);

/// Makes the case of a linear layer from its rows, depth and columns.
using PlainLayer = std::function<Case(int64_t, int64_t, int64_t)>;
/// Adds grouped forms of such a layer.
void add_mixtures(Cases& cases, const PlainLayer& plain);

/// Adds products of other dtypes than float32, and tiny and thin ones.
void add_plain_matmul_cases(Cases& cases);

Cases arg_reduce_cases();
Cases attention_cases();
Cases bag_cases();
Cases conv2d_cases();
Cases copy_cases();
Cases depthwise_conv2d_cases();
Cases dequantizing_linear_cases();
Cases dequantizing_take_cases();
Cases dynamic_linear_cases();
Cases fft_cases();
Cases gather_cases();
Cases grid_sample_cases();
Cases group_norm_cases();
Cases grouped_dequantizing_linear_cases();
Cases grouped_integer_linear_cases();
Cases grouped_linear_cases();
Cases int8_attention_cases();
Cases integer_conv2d_cases();
Cases integer_depthwise_conv2d_cases();
Cases integer_linear_cases();
Cases integer_map_cases();
Cases integer_pool2d_cases();
Cases integer_stem_conv2d_cases();
Cases inverse_real_fft_cases();
Cases iota_cases();
Cases layer_norm_cases();
Cases linear_cases();
Cases lookup_cases();
Cases lu_cases();
Cases map_cases();
Cases map_reduce_cases();
Cases matmul_cases();
Cases nms_cases();
Cases nonzero_cases();
Cases pool2d_cases();
Cases quantize_rows_cases();
Cases random_cases();
Cases recurrence_cases();
Cases reduce_cases();
Cases resample_cases();
Cases rms_norm_cases();
Cases scan_cases();
Cases scatter_cases();
Cases search_cases();
Cases softmax_cases();
Cases sort_cases();
Cases stem_conv2d_cases();
Cases take_cases();
Cases triangular_solve_cases();

}  // namespace rushlight::test
