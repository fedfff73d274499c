#include "compiler/ops/registry.h"

#include <array>

#include "compiler/ops/assembly.h"
#include "compiler/ops/attention.h"
#include "compiler/ops/bag.h"
#include "compiler/ops/control.h"
#include "compiler/ops/external.h"
#include "compiler/ops/fft.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/integer.h"
#include "compiler/ops/interpolation.h"
#include "compiler/ops/linear_systems.h"
#include "compiler/ops/matrix.h"
#include "compiler/ops/normalization.h"
#include "compiler/ops/ordering.h"
#include "compiler/ops/random.h"
#include "compiler/ops/recurrence.h"
#include "compiler/ops/reductions.h"
#include "compiler/ops/spatial.h"

namespace rushlight {

std::span<const OpDef* const> all_ops() {
  // clang-format off
  static constexpr std::array kOps = {
      &kConstant, &kReshape, &kPermute, &kSlice, &kExpand, &kAsStrided,   // views.h
      &kMap, &kIota,                                                      // elementwise.h
      &kConcat, &kUpdateSlice,                                            // assembly.h
      &kTake, &kGather, &kScatter, &kNonzero,                             // indexing.h
      &kBag,                                                              // bag.h
      &kResample, &kGridSample,                                           // interpolation.h
      &kReduce, &kMapReduce, &kArgReduce, &kScan,                          // reductions.h
      &kSort, &kSearch, &kNms,                                            // ordering.h
      &kSeed, &kRandom,                                                   // random.h
      &kMatmul, &kLinear, &kGroupedLinear,                                // matrix.h
      &kLu, &kTriangularSolve,                                            // linear_systems.h
      &kAttention, &kInt8Attention,                                       // attention.h
      &kSoftmax, &kLayerNorm, &kRmsNorm, &kGroupNorm,                     // normalization.h
      &kConv, &kTransposedConv, &kPool,                                   // spatial.h
      &kRecurrence,                                                       // recurrence.h
      &kFft, &kInverseRealFft,                                            // fft.h
      &kCheck, &kItem, &kIf, &kWhile,                                     // control.h
      &kExternal,                                                         // external.h
      &kQuantize, &kDequantize, &kQuantizeRows,                           // quantization.h
      &kIntegerLinear, &kIntegerConv, &kIntegerPool, &kLookup,            // integer.h
      &kDequantizingLinear, &kDequantizingTake, &kDynamicLinear,
      &kGroupedIntegerLinear, &kGroupedDequantizingLinear,
  };
  // clang-format on
  return kOps;
}

bool is_cpu_composite(const Node& node) {
  if (node.is(kMatmul)) return node.inputs[0].dtype() == DType::kI8;
  return node.is(kBag) || node.is(kGridSample) || node.is(kGroupNorm) || node.is(kInverseRealFft) ||
         node.is(kLu) || node.is(kMapReduce) || node.is(kNonzero) || node.is(kRandom) ||
         node.is(kResample) || node.is(kTriangularSolve);
}

}  // namespace rushlight
