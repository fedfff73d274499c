#include <iterator>

#include "runtime/contracts/contracts.h"
#include "runtime/reference/kernels.h"
#include "rushlight/program.h"

namespace rushlight {
namespace {

#define RUSHLIGHT_ENTRY(op) {#op, #op, contract::checked<reference::op, contract::op>}

constexpr Kernel kKernels[] = {
    RUSHLIGHT_ENTRY(arg_reduce),
    RUSHLIGHT_ENTRY(attention),
    RUSHLIGHT_ENTRY(conv),
    RUSHLIGHT_ENTRY(copy),
    RUSHLIGHT_ENTRY(dequantizing_linear),
    RUSHLIGHT_ENTRY(dequantizing_take),
    RUSHLIGHT_ENTRY(fft),
    RUSHLIGHT_ENTRY(gather),
    RUSHLIGHT_ENTRY(integer_conv),
    RUSHLIGHT_ENTRY(integer_linear),
    RUSHLIGHT_ENTRY(integer_pool),
    RUSHLIGHT_ENTRY(iota),
    RUSHLIGHT_ENTRY(layer_norm),
    RUSHLIGHT_ENTRY(linear),
    RUSHLIGHT_ENTRY(lookup),
    RUSHLIGHT_ENTRY(map),
    RUSHLIGHT_ENTRY(matmul),
    RUSHLIGHT_ENTRY(pool),
    RUSHLIGHT_ENTRY(quantize_rows),
    RUSHLIGHT_ENTRY(recurrence),
    RUSHLIGHT_ENTRY(reduce),
    RUSHLIGHT_ENTRY(rms_norm),
    RUSHLIGHT_ENTRY(scan),
    RUSHLIGHT_ENTRY(scatter),
    RUSHLIGHT_ENTRY(search),
    RUSHLIGHT_ENTRY(softmax),
    RUSHLIGHT_ENTRY(sort),
    RUSHLIGHT_ENTRY(take),
    RUSHLIGHT_ENTRY(transposed_conv),
};

}  // namespace

KernelLibrary reference_kernels() { return {"reference", kKernels, std::size(kKernels)}; }

}  // namespace rushlight
