// The tuned kernels that gain nothing from vectors, and each instruction set's whole table.
#pragma once

#include "runtime/kernel.h"
#include "rushlight/program.h"

namespace rushlight::cpu {

Status iota(const Call& call);
Status take(const Call& call);
Status dequantizing_take(const Call& call);
Status gather(const Call& call);
Status scatter(const Call& call);
Status arg_reduce(const Call& call);
Status scan(const Call& call);
Status sort(const Call& call);
Status search(const Call& call);

// clang-format off
namespace avx512::dot::bf16 { KernelLibrary kernels(); }
namespace avx512::dot { KernelLibrary kernels(); }
namespace avx512 { KernelLibrary kernels(); }
namespace avx2::dot { KernelLibrary kernels(); }
namespace avx2 { KernelLibrary kernels(); }
namespace neon::dot { KernelLibrary kernels(); }
namespace neon { KernelLibrary kernels(); }
namespace portable { KernelLibrary kernels(); }
// clang-format on

}  // namespace rushlight::cpu
