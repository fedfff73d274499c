#include "compiler/ir/nibbles.h"

#include "compiler/ir/rows.h"
#include "format/panels.h"

namespace rushlight {
namespace {

// With factors, it is their product. Without, it is nibbles itself.
class Nibbles final : public Constant {
 public:
  explicit Nibbles(ConstantPtr values, std::optional<ScaledNibbles> factors = {})
      : Constant(DType::kI8, values->shape()),
        values_(std::move(values)),
        factors_(std::move(factors)) {}

  const ScaledNibbles* factors() const { return factors_ ? &*factors_ : nullptr; }

  SharedTensor read() const override { return values_->read(); }
  SharedTensor read_rows(int64_t begin, int64_t end) const override {
    return values_->read_rows(begin, end);
  }
  bool streams() const override { return values_->streams(); }
  int depth() const override { return values_->depth(); }

 private:
  ConstantPtr values_;
  std::optional<ScaledNibbles> factors_;
};

}  // namespace

ConstantPtr as_nibbles(ConstantPtr values) { return std::make_shared<Nibbles>(std::move(values)); }

bool holds_nibbles(const Constant& values) {
  return dynamic_cast<const Nibbles*>(&values) != nullptr && factors_of(values) == nullptr;
}

ConstantPtr product_of(ScaledNibbles factors) {
  const auto multiply = [multipliers = to_row_major(factors.multipliers->read()),
                         width = factors.nibbles->shape()[1]](int64_t row, const void* from,
                                                              void* to) {
    const int8_t* own = multipliers.view.as<int8_t>() + row * multipliers.view.sizes[1];
    for (int64_t k = 0; k < width; ++k) {
      static_cast<int8_t*>(to)[k] =
          static_cast<int8_t>(static_cast<const int8_t*>(from)[k] * own[k / kScaledGroup]);
    }
  };
  ConstantPtr values = map_rows(factors.nibbles, DType::kI8, factors.nibbles->shape(), multiply);
  return std::make_shared<Nibbles>(std::move(values), std::move(factors));
}

const ScaledNibbles* factors_of(const Constant& values) {
  const auto* marked = dynamic_cast<const Nibbles*>(&values);
  return marked != nullptr ? marked->factors() : nullptr;
}

Layout densest_layout(const Constant& values) {
  if (factors_of(values) != nullptr) return Layout::kScaledNibblePanels;
  return holds_nibbles(values) ? Layout::kNibblePanels : Layout::kDotPanels;
}

}  // namespace rushlight
