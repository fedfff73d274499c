#include "runtime/cpu/loop_nest.h"
#include "runtime/cpu/simd/kernels.h"
#include "runtime/cpu/simd/product.h"

RUSHLIGHT_BEGIN_ISA
namespace {

class TensorRows final : public RowSource {
 public:
  explicit TensorRows(const TensorView& x) : data_(x.as<float>()), rows_({&x}) {
    rows_.add_leading(x.rank - 1);
    length = x.sizes[x.rank - 1];
  }

  void locate(int64_t first, int64_t count, const float** table, float* /*buffer*/) const override {
    rows_.for_each(first, first + count, [&](const Offsets& at) { *table++ = data_ + at[0]; });
  }

 private:
  const float* data_;
  LoopNest rows_;
};

}  // namespace

Status linear(const Call& call) {
  const TensorView& x = call.inputs[0];
  return multiply_by_weight(call, TensorRows(x), x.rank - 1, call.integers);
}

RUSHLIGHT_END_ISA
