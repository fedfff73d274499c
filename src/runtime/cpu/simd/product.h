// Multiplies rows by a weight in panels: the blocking, prefetching and threading that linear
// layers and convolutions share. They differ only in where a row comes from.
#pragma once

#include <cstdint>
#include <span>

#include "runtime/cpu/parallel.h"
#include "runtime/cpu/simd/row_source.h"
#include "runtime/cpu/simd/weight.h"

RUSHLIGHT_BEGIN_ISA

/// Runs a call whose first inputs are x, this weight and a bias. `pairs` is the caller's
/// kPairProduct.
Status multiply_by_weight(const Call& call, const RowSource<float>& source, const Weight& weight,
                          int channel_dim, std::span<const int64_t> epilogue_sizes,
                          PairProduct pairs = nullptr);

RUSHLIGHT_END_ISA
