// torch.result_type. Most ops do not need it, since the file records the dtype of each result.
#pragma once

#include "rushlight/tensor.h"

namespace rushlight::aten {

/// A lighter operand counts only if it is of a higher category: bool, then integer, then float.
enum class Weight : uint8_t { kNumber, kRankZero, kTensor };

struct PromotionOperand {
  DType dtype;
  Weight weight;
};

DType promote_types(DType a, DType b);
DType result_type(PromotionOperand a, PromotionOperand b);

}  // namespace rushlight::aten
