// A micro-kernel multiplies a tile of MR rows by NR columns in registers. Each is a row of a table:
// float_micro_kernels.cpp has those for a float32 LHS, and integer_micro_kernels.cpp those for
// int8.
#pragma once

#include <span>

#include "format/cpu_kernels.h"
#include "runtime/cpu/gemm/gemm.h"
#include "runtime/cpu/gemm/integer_tiles.h"
#include "runtime/cpu/gemm/weight.h"

RUSHLIGHT_BEGIN_ISA

/// A layer's GEMM: the rows of a batch, the columns of a group, and the runs of the LHS.
struct LayerShape {
  int64_t rows;
  int64_t groups = 1;
  int64_t columns = 0;
  int64_t segments = 0;
  int64_t length = 0;
};

/// The fields that float and integer micro-kernels share.
struct MicroKernel {
  /// The Extensions that it needs.
  uint32_t needs = 0;
  /// The weight's dtype and layout. The lanes of that layout give the K group: how many terms one
  /// instruction sums.
  cpu_kernel::Demand weight;
  bool takes_groups_of_scales = true;
  /// The range of M that it is for.
  int64_t min_rows = 1;
  int64_t max_rows = INT64_MAX;
  /// Unless null, what else it asks of a layer.
  bool (*suits)(const LayerShape& shape) = nullptr;
  int mr;
  int nr;
  /// Its time for each multiply-add, by instruction count, where float32 takes 1. Of the
  /// micro-kernels that suit a call, the cheapest is taken.
  float cost;
};

/// A KC by NC block of the weight, which starts at `row` and `channel`, and where in a row of the
/// LHS its terms start.
struct GemmPiece {
  const Weight& weight;
  int64_t channel;
  int64_t row;
  int64_t segment;
  int64_t term;
};

struct FloatMicroKernel {
  /// What it first converts into its staging memory: a piece of an operand, or a whole block of the
  /// LHS by `pack_lhs`.
  enum class Staging : uint8_t { kNone, kLhs, kRhs, kBlock };

  MicroKernel traits;
  /// KC: a piece of a strip this deep, and the next, stay in the second-level cache with the LHS.
  int64_t max_depth = 1024;
  Staging staging = Staging::kNone;
  /// For this many rows, runs and terms in a run.
  int64_t (*staging_bytes)(int64_t rows, int64_t segments, int64_t length) = nullptr;
  /// `block` has only an LHS.
  void (*pack_lhs)(const Gemm& block, std::byte* staging) = nullptr;
  /// `gemm` has no RHS yet.
  void (*multiply)(Gemm gemm, const GemmPiece& piece, std::byte* staging);
};

struct SmallInputKernel;

struct IntegerMicroKernel {
  MicroKernel traits;
  /// How many inputs a line of the weight takes, as the tiles read it.
  int line_depth;
  /// What is added to each input as it is packed.
  uint8_t input_bias;
  /// 1 if it reads a packed LHS as bytes, and 2 if as int16s: see `for_each_plane`.
  int planes;
  /// How many lines it can accumulate before it must store the accumulators.
  int64_t max_lines;
  /// Whether Requantizer has tiles that multiply as this does.
  bool can_requantize;
  /// Each unless null: finds the offsets of the LHS's rows; repacks a strip, in at most two bytes a
  /// weight.
  void (*sum_rows)(const IntegerGemm& gemm, int64_t rows);
  void (*pack_rhs)(IntegerGemm& gemm, int64_t vectors, int8_t* to);
  void (*multiply)(const IntegerGemm& gemm, int64_t rows, int64_t vectors);
  /// Unless null, what may take its place for a block.
  const SmallInputKernel* for_small_inputs = nullptr;
  /// Whether it multiplies kStreams strips at once, and adds to their accumulators.
  bool has_streams = false;
  /// Unless null, reorders the inputs of a linear layer's packed rows, in place.
  void (*reorder_lhs)(int8_t* rows, int64_t count, int64_t row_bytes) = nullptr;
};

/// See small_inputs.h. The rows and their runs must start at multiples of eight bytes.
struct SmallInputKernel {
  IntegerMicroKernel kernel;
  /// Whether it is the faster for these packed rows.
  bool (*suits)(const IntegerGemm& gemm, int64_t rows);
  /// Takes the place of widening them.
  void (*split)(int8_t* bytes, int64_t count, int64_t plane);
};

/// How many offsets it needs for each row.
constexpr int64_t words_of_marks(int64_t lines) { return ceil_div<int64_t>(lines, 64); }

std::span<const FloatMicroKernel> float_micro_kernels();
std::span<const IntegerMicroKernel> integer_micro_kernels();

/// The cheapest for a weight in kDotPanels that the caller packs. That for one row also takes a
/// lanewise GEMM.
const IntegerMicroKernel& cheapest_for_bytes(int64_t rows, const Planner& planner);

/// Micro-kernels may round differently, so the choice
/// must not depend on the number of threads. Every accepted call has a micro-kernel.
template <class Row>
const Row& choose_micro_kernel(std::span<const Row> table, const Op::Layer& op,
                               const LayerShape& shape, Planner& planner) {
  const bool has_groups = op.is_quantized && op.scales.sizes[1] != 1;
  const Row* best = nullptr;
  for (const Row& row : table) {
    const MicroKernel& traits = row.traits;
    const bool suits = planner.has(traits.needs) && traits.weight.is_met_by(op.weight) &&
                       (traits.takes_groups_of_scales || !has_groups) &&
                       shape.rows >= traits.min_rows && shape.rows <= traits.max_rows &&
                       (traits.suits == nullptr || traits.suits(shape));
    if (suits && (best == nullptr || traits.cost < best->traits.cost)) best = &row;
  }
  if (best == nullptr) __builtin_trap();
  planner.micro_kernel = best;
  return *best;
}

RUSHLIGHT_END_ISA
