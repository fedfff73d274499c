#include "compiler/ir/nibbles.h"

namespace rushlight {
namespace {

class Nibbles final : public Constant {
 public:
  explicit Nibbles(ConstantPtr values)
      : Constant(DType::kI8, values->shape()), values_(std::move(values)) {}

  SharedTensor read() const override { return values_->read(); }
  SharedTensor read_rows(int64_t begin, int64_t end) const override {
    return values_->read_rows(begin, end);
  }
  bool streams() const override { return values_->streams(); }
  int depth() const override { return values_->depth(); }

 private:
  ConstantPtr values_;
};

}  // namespace

ConstantPtr as_nibbles(ConstantPtr values) { return std::make_shared<Nibbles>(std::move(values)); }

bool holds_nibbles(const Constant& values) {
  return dynamic_cast<const Nibbles*>(&values) != nullptr;
}

}  // namespace rushlight
