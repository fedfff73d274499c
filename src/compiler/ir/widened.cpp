#include "compiler/ir/widened.h"

#include <algorithm>

#include "base/extent.h"
#include "base/half.h"
#include "support/bytes.h"

namespace rushlight {
namespace {

template <float (*kWiden)(uint16_t)>
void widen(const TensorView& from, const TensorView& to) {
  std::transform(from.as<uint16_t>(), from.as<uint16_t>() + from.element_count(), to.as<float>(),
                 [](uint16_t bits) { return kWiden(bits); });
}

class Widened final : public Constant {
 public:
  explicit Widened(ConstantPtr halves)
      : Constant(DType::kF32, halves->shape()), halves_(std::move(halves)) {}

  SharedTensor read() const override { return widened(halves_->read(), true); }
  SharedTensor read_rows(int64_t begin, int64_t end) const override {
    return widened(halves_->read_rows(begin, end), end == shape()[0]);
  }
  bool streams() const override { return halves_->streams(); }
  int depth() const override { return halves_->depth(); }
  ConstantPtr halves() const override { return halves_; }

 private:
  // Once a weight has been read to its end, its pages leave the process, so that a checkpoint is
  // never in it as a whole.
  SharedTensor widened(const SharedTensor& rows, bool is_last) const {
    const SharedTensor dense = to_row_major(rows);
    SharedTensor result = allocate_tensor(DType::kF32, dense.view.shape());
    (dense.view.dtype == DType::kF16 ? widen<f16_to_float> : widen<bf16_to_float>)(dense.view,
                                                                                   result.view);
    const SharedTensor* whole = is_last ? halves_->stored() : nullptr;
    if (const std::optional<Extent> extent = whole ? extent_of(whole->view) : std::nullopt) {
      const auto size = static_cast<size_t>(extent->end - extent->begin);
      release_pages({{whole->view.as<std::byte>() + extent->begin, size}, whole->owner});
    }
    return result;
  }

  ConstantPtr halves_;
};

}  // namespace

ConstantPtr in_float32(const ConstantPtr& weight) {
  return weight->dtype() == DType::kF32 ? weight : std::make_shared<Widened>(weight);
}

ConstantPtr widened_weight(const ConstantPtr& weight) {
  const ConstantPtr recipe = in_float32(weight);
  return recipe->byte_count() > kLazyBytes ? recipe : stored_constant(recipe->read());
}

}  // namespace rushlight
