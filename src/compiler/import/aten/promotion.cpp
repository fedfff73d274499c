#include "compiler/import/aten/promotion.h"

#include <algorithm>

namespace rushlight::aten {
namespace {

int category(DType dtype) { return is_float(dtype) ? 2 : dtype == DType::kBool ? 0 : 1; }

// A Python float has the default dtype.
DType effective_dtype(PromotionOperand operand) {
  return operand.weight == Weight::kNumber && is_float(operand.dtype) ? DType::kF32 : operand.dtype;
}

}  // namespace

DType promote_types(DType a, DType b) {
  // DType is in order of promotion, but for two pairs in which neither holds the other.
  const auto [low, high] = std::minmax(a, b);
  if (low == DType::kU8 && high == DType::kI8) return DType::kI16;
  if (low == DType::kF16 && high == DType::kBF16) return DType::kF32;
  return high;
}

DType result_type(PromotionOperand a, PromotionOperand b) {
  if (a.weight < b.weight) std::swap(a, b);
  if (a.weight != b.weight && category(b.dtype) <= category(a.dtype)) return a.dtype;
  return promote_types(effective_dtype(a), effective_dtype(b));
}

}  // namespace rushlight::aten
