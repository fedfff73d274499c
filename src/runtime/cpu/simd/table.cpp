#include <iterator>

#include "format/cpu_kernels.h"
#include "runtime/contracts/contracts.h"
#include "runtime/cpu/demands.h"
#include "runtime/cpu/kernels.h"
#include "runtime/cpu/simd/kernels.h"

namespace rushlight::cpu::RUSHLIGHT_INNERMOST_ISA {
namespace {

using contract::checked;

// A row gives a kernel its dispatch and its test: the harness holds it to the op that it names.
constexpr Kernel kKernels[] = {
    {cpu_kernel::kArgReduce, "arg_reduce",
     checked<arg_reduce, contract::arg_reduce, demand::foldable>},
    {cpu_kernel::kAttention, "attention",
     checked<attention, contract::attention, demand::attention>},
    {cpu_kernel::kConv2d, "conv", checked<conv2d, contract::conv, demand::conv2d>},
    {cpu_kernel::kCopy, "copy", checked<copy, contract::copy>},
    {cpu_kernel::kDepthwiseConv2d, "conv",
     checked<depthwise_conv2d, contract::conv, demand::depthwise_conv2d>},
    {cpu_kernel::kDequantizingLinear, "dequantizing_linear",
     checked<dequantizing_linear, contract::dequantizing_linear, demand::dequantizing_linear>},
    {cpu_kernel::kDequantizingTake, "dequantizing_take",
     checked<dequantizing_take, contract::dequantizing_take, demand::dequantizing_take>},
    {cpu_kernel::kFft, "fft", checked<fft, contract::fft, demand::float32>},
    {cpu_kernel::kGather, "gather", checked<gather, contract::gather>},
    {cpu_kernel::kIntegerConv2d, "integer_conv",
     checked<integer_conv2d, contract::integer_conv, demand::integer_conv2d>},
    {cpu_kernel::kIntegerDepthwiseConv2d, "integer_conv",
     checked<integer_depthwise_conv2d, contract::integer_conv, demand::integer_depthwise_conv2d>},
    {cpu_kernel::kIntegerLinear, "integer_linear",
     checked<integer_linear, contract::integer_linear, demand::integer_linear>},
    {cpu_kernel::kIntegerPool2d, "integer_pool",
     checked<integer_pool2d, contract::integer_pool, demand::pool2d>},
    {cpu_kernel::kIntegerStemConv2d, "integer_conv",
     checked<integer_stem_conv2d, contract::integer_conv, demand::integer_stem_conv2d>},
    {cpu_kernel::kIota, "iota", checked<iota, contract::iota>},
    {cpu_kernel::kLayerNorm, "layer_norm", checked<layer_norm, contract::layer_norm, demand::rows>},
    {cpu_kernel::kLinear, "linear", checked<linear, contract::linear, demand::linear>},
    {cpu_kernel::kLookup, "lookup", checked<lookup, contract::lookup, demand::lookup>},
    {cpu_kernel::kMap, "map", checked<map, contract::map, demand::map>},
    {cpu_kernel::kMatmul, "matmul", checked<matmul, contract::matmul, demand::matmul>},
    {cpu_kernel::kPool2d, "pool", checked<pool2d, contract::pool, demand::pool2d, demand::float32>},
    {cpu_kernel::kQuantizeRows, "quantize_rows",
     checked<quantize_rows, contract::quantize_rows, demand::rows>},
    {cpu_kernel::kRecurrence, "recurrence",
     checked<recurrence, contract::recurrence, demand::recurrence>},
    {cpu_kernel::kReduce, "reduce", checked<reduce, contract::reduce, demand::foldable>},
    {cpu_kernel::kRmsNorm, "rms_norm", checked<rms_norm, contract::rms_norm, demand::rows>},
    {cpu_kernel::kScan, "scan", checked<scan, contract::scan, demand::foldable>},
    {cpu_kernel::kScatter, "scatter", checked<scatter, contract::scatter, demand::scatter>},
    {cpu_kernel::kSearch, "search", checked<search, contract::search, demand::ordered>},
    {cpu_kernel::kSoftmax, "softmax", checked<softmax, contract::softmax, demand::rows>},
    {cpu_kernel::kSort, "sort", checked<sort, contract::sort, demand::ordered>},
    {cpu_kernel::kStemConv2d, "conv", checked<stem_conv2d, contract::conv, demand::stem_conv2d>},
    {cpu_kernel::kTake, "take", checked<take, contract::take>},
};

}  // namespace

KernelLibrary kernels() { return {"cpu", kKernels, std::size(kKernels)}; }

}  // namespace rushlight::cpu::RUSHLIGHT_INNERMOST_ISA
