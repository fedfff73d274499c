// The tuned CPU kernels: their names, and what each demands beyond its op's own contract in
// runtime/reference/kernels.h. The compiler picks one only for calls that meet its demands.
//
// "Unit" means a stride of 1. Strides not mentioned may be anything, zero and negative included.
// A bias, and a norm's weight, always have unit stride.
#pragma once

#include <string_view>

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
inline constexpr std::string_view kAttention = "attention";
/// Only the output needs the unit stride.
inline constexpr std::string_view kMatmul = "matmul";

// float32, with the weight in panels. An epilogue gives float32 and is one that kMap would take.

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

}  // namespace rushlight::cpu_kernel
