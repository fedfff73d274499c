#include <iterator>

#include "format/cpu_kernels.h"
#include "runtime/cpu/kernels.h"
#include "runtime/cpu/simd/kernels.h"

namespace rushlight::cpu::RUSHLIGHT_INNERMOST_ISA {
namespace {

// A row gives a kernel its dispatch and its test: the harness holds it to the op that it names.
constexpr Kernel kKernels[] = {
    {cpu_kernel::kArgReduce, "arg_reduce", arg_reduce},
    {cpu_kernel::kAttention, "attention", attention},
    {cpu_kernel::kConv2d, "conv", conv2d},
    {cpu_kernel::kCopy, "copy", copy},
    {cpu_kernel::kDepthwiseConv2d, "conv", depthwise_conv2d},
    {cpu_kernel::kDequantizingLinear, "dequantizing_linear", dequantizing_linear},
    {cpu_kernel::kDequantizingTake, "dequantizing_take", dequantizing_take},
    {cpu_kernel::kFft, "fft", fft},
    {cpu_kernel::kGather, "gather", gather},
    {cpu_kernel::kIntegerConv2d, "integer_conv", integer_conv2d},
    {cpu_kernel::kIntegerDepthwiseConv2d, "integer_conv", integer_depthwise_conv2d},
    {cpu_kernel::kIntegerLinear, "integer_linear", integer_linear},
    {cpu_kernel::kIntegerPool2d, "integer_pool", integer_pool2d},
    {cpu_kernel::kIntegerStemConv2d, "integer_conv", integer_stem_conv2d},
    {cpu_kernel::kIota, "iota", iota},
    {cpu_kernel::kLayerNorm, "layer_norm", layer_norm},
    {cpu_kernel::kLinear, "linear", linear},
    {cpu_kernel::kLookup, "lookup", lookup},
    {cpu_kernel::kMap, "map", map},
    {cpu_kernel::kMatmul, "matmul", matmul},
    {cpu_kernel::kPool2d, "pool", pool2d},
    {cpu_kernel::kQuantizeRows, "quantize_rows", quantize_rows},
    {cpu_kernel::kRecurrence, "recurrence", recurrence},
    {cpu_kernel::kReduce, "reduce", reduce},
    {cpu_kernel::kRmsNorm, "rms_norm", rms_norm},
    {cpu_kernel::kScan, "scan", scan},
    {cpu_kernel::kScatter, "scatter", scatter},
    {cpu_kernel::kSearch, "search", search},
    {cpu_kernel::kSoftmax, "softmax", softmax},
    {cpu_kernel::kSort, "sort", sort},
    {cpu_kernel::kStemConv2d, "conv", stem_conv2d},
    {cpu_kernel::kTake, "take", take},
};

}  // namespace

KernelLibrary kernels() { return {"cpu", kKernels, std::size(kKernels)}; }

}  // namespace rushlight::cpu::RUSHLIGHT_INNERMOST_ISA
