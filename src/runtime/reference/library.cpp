#include <iterator>

#include "runtime/contracts/contracts.h"
#include "runtime/reference/kernels.h"
#include "rushlight/program.h"

namespace rushlight {
namespace {

#define RUSHLIGHT_ENTRY(op, ...) {#op, #op, contract::checked<reference::op, contract::op>},
constexpr Kernel kKernels[] = {RUSHLIGHT_KERNEL_OPS(RUSHLIGHT_ENTRY)};

}  // namespace

KernelLibrary reference_kernels() { return {"reference", kKernels, std::size(kKernels)}; }

}  // namespace rushlight
