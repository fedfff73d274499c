// The tuned CPU kernels: their names, and what each demands beyond its op's own contract in
// runtime/reference/kernels.h. The compiler picks one only for calls that meet its demands.
//
// "Unit" means a stride of 1. Strides not mentioned may be anything, zero and negative included.
// A bias, and a norm's weight, always have unit stride.
#pragma once

#include <string_view>

#include "format/expression.h"

namespace rushlight::cpu_kernel {

// Any dtype.
inline constexpr std::string_view kCopy = "copy";
inline constexpr std::string_view kIota = "iota";
inline constexpr std::string_view kTake = "take";
inline constexpr std::string_view kGather = "gather";
/// With a combiner other than kReplace, only float32, int64 or bool.
inline constexpr std::string_view kScatter = "scatter";
/// Any expression in which neither the result nor work on the inputs is in float64.
inline constexpr std::string_view kMap = "map";

/// Python's floats are float64, so a model in float32 has such terms wherever it divides sizes.
inline bool suits_map(ExpressionView terms) {
  static_assert(kMaxTerms <= 64);
  uint64_t varying = 0;  // A bit for each term.
  for (size_t i = 0; i < terms.size(); ++i) {
    const Term& term = terms[i];
    bool varies = term.op == ScalarOp::kInput;
    bool is_wide = term.dtype == DType::kF64;
    for (const uint8_t operand : std::span(term.operands).first(info_of(term.op).arity)) {
      varies |= (varying >> operand & 1) != 0;
      is_wide |= terms[operand].dtype == DType::kF64;
    }
    if (is_wide && varies) return false;
    varying |= uint64_t{varies} << i;
  }
  return terms.empty() || terms.back().dtype != DType::kF64;
}

// float32, int64 or bool.
inline constexpr std::string_view kReduce = "reduce";
inline constexpr std::string_view kArgReduce = "arg_reduce";
inline constexpr std::string_view kScan = "scan";

// float32 or int64.
inline constexpr std::string_view kSort = "sort";
inline constexpr std::string_view kSearch = "search";

// float32, with unit stride along the last dimension of the output and of x (or q, k and v).
inline constexpr std::string_view kSoftmax = "softmax";
inline constexpr std::string_view kLayerNorm = "layer_norm";
inline constexpr std::string_view kRmsNorm = "rms_norm";
/// k and v may both be float16.
inline constexpr std::string_view kAttention = "attention";
/// Only the output needs the unit stride.
inline constexpr std::string_view kMatmul = "matmul";

// float32, with the weight in kPanels. An epilogue gives float32 and is one that kMap would take.
// kLinear and kConv2d also take a weight of float16 in kPanels, or of bfloat16 in kDotPanels.

/// Unit stride along the last dimension of x and the output.
inline constexpr std::string_view kLinear = "linear";
/// Rank 4, any number of groups. Unit channel stride in x and the output.
inline constexpr std::string_view kConv2d = "conv2d";
/// The same, with one group for each input and output channel.
inline constexpr std::string_view kDepthwiseConv2d = "depthwise_conv2d";
/// Rank 4, one group, and at most kMaxStemChannels input channels. Only the output needs a unit
/// channel stride, so a network reads its image as the caller laid it out.
inline constexpr std::string_view kStemConv2d = "stem_conv2d";
inline constexpr int kMaxStemChannels = 4;

/// float32 of rank 4, with unit channel stride in x and the output.
inline constexpr std::string_view kPool2d = "pool2d";

/// float32, with the weight in panels and unit stride along the last dimension of all else.
inline constexpr std::string_view kRecurrence = "recurrence";

/// float32.
inline constexpr std::string_view kFft = "fft";

// Quantized ops. Scales are in kPanels, and weight sums have unit stride. With more than one group
// of scales, the group size is a multiple of kGroupMultiple. An epilogue gives float32 or int8.
inline constexpr int kGroupMultiple = 8;

/// Unit stride along the last dimension of x and the first output.
inline constexpr std::string_view kQuantizeRows = "quantize_rows";
/// The same strides, and the weight in kDotPanels or kNibblePanels.
inline constexpr std::string_view kIntegerLinear = "integer_linear";
/// The same, with an epilogue that gives float32.
inline constexpr std::string_view kDequantizingLinear = "dequantizing_linear";
/// The weight and its scales are in any layout. Unit stride along the output's last dimension.
inline constexpr std::string_view kDequantizingTake = "dequantizing_take";
// As their float32 namesakes, with float32 scales. The depthwise weight is in kPanels, and the
// others are in kDotPanels.
inline constexpr std::string_view kIntegerConv2d = "integer_conv2d";
inline constexpr std::string_view kIntegerDepthwiseConv2d = "integer_depthwise_conv2d";
inline constexpr std::string_view kIntegerStemConv2d = "integer_stem_conv2d";
inline constexpr std::string_view kIntegerPool2d = "integer_pool2d";
/// The table has unit stride.
inline constexpr std::string_view kLookup = "lookup";

}  // namespace rushlight::cpu_kernel
