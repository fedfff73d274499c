#include <iterator>

#include "runtime/reference/kernels.h"
#include "rushlight/program.h"

namespace rushlight {
namespace {

constexpr Kernel entry(std::string_view op, Status (*run)(const Call&)) { return {op, op, run}; }

constexpr Kernel kKernels[] = {
    entry("arg_reduce", reference::arg_reduce),
    entry("attention", reference::attention),
    entry("conv", reference::conv),
    entry("copy", reference::copy),
    entry("dequantizing_linear", reference::dequantizing_linear),
    entry("dequantizing_take", reference::dequantizing_take),
    entry("fft", reference::fft),
    entry("gather", reference::gather),
    entry("integer_conv", reference::integer_conv),
    entry("integer_linear", reference::integer_linear),
    entry("integer_pool", reference::integer_pool),
    entry("iota", reference::iota),
    entry("layer_norm", reference::layer_norm),
    entry("linear", reference::linear),
    entry("lookup", reference::lookup),
    entry("map", reference::map),
    entry("matmul", reference::matmul),
    entry("pool", reference::pool),
    entry("quantize_rows", reference::quantize_rows),
    entry("recurrence", reference::recurrence),
    entry("reduce", reference::reduce),
    entry("rms_norm", reference::rms_norm),
    entry("scan", reference::scan),
    entry("scatter", reference::scatter),
    entry("search", reference::search),
    entry("softmax", reference::softmax),
    entry("sort", reference::sort),
    entry("take", reference::take),
    entry("transposed_conv", reference::transposed_conv),
};

}  // namespace

KernelLibrary reference_kernels() { return {"reference", kKernels, std::size(kKernels)}; }

}  // namespace rushlight
