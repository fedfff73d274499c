// Multiplies rows by a weight in panels: the blocking, prefetching and threading that linear
// layers and convolutions share. They differ only in where a row comes from.
#pragma once

#include <cstdint>
#include <span>

#include "runtime/cpu/gemm/lhs_source.h"
#include "runtime/cpu/gemm/weight.h"
#include "runtime/cpu/parallel.h"

RUSHLIGHT_BEGIN_ISA

/// Runs a call whose first inputs are x, this weight and a bias. `pairs` is the caller's
/// kBf16Gemm.
Status run_gemm(const Call& call, const LhsSource<float>& source, const Weight& weight,
                int channel_dim, std::span<const int64_t> epilogue_sizes, Bf16Gemm pairs = nullptr);

RUSHLIGHT_END_ISA
