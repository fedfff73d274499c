// Multiplies rows by a weight in panels: the blocking, prefetching and threading that linear
// layers and convolutions share. They differ only in where a row comes from.
#pragma once

#include <cstdint>
#include <span>

#include "runtime/cpu/parallel.h"
#include "runtime/cpu/simd/row_source.h"

RUSHLIGHT_BEGIN_ISA

/// Runs a call whose inputs are x, a weight, a bias and those of its epilogue.
Status multiply_by_weight(const Call& call, const RowSource<float>& source, int channel_dim,
                          std::span<const int64_t> epilogue_sizes);

RUSHLIGHT_END_ISA
