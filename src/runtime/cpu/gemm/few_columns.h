// A GEMM whose columns would leave much of a vector idle. Here a vector holds four terms of each of
// four columns, and the four sums of a column are added at the end.
#pragma once

#include "runtime/cpu/gemm/micro_kernels.h"

RUSHLIGHT_BEGIN_ISA
#ifdef RUSHLIGHT_ISA_AVX512
namespace few_columns {

inline constexpr int kTileRows = 8;
inline constexpr int kMaxColumns = 24;

/// Whether it takes fewer instructions than a column to a lane does.
bool is_faster(const LayerShape& shape);
int64_t staging_bytes(int64_t rows, int64_t segments, int64_t length);
void multiply(Gemm gemm, const GemmPiece& piece, std::byte* staging);

}  // namespace few_columns
#endif
RUSHLIGHT_END_ISA
