#include <algorithm>
#include <cmath>

#include "runtime/reference/dot.h"
#include "runtime/reference/kernels.h"
#include "runtime/reference/scalar_ops.h"

namespace rushlight::reference {
namespace {

// With no scratch memory, results are summed this many at a time, and scores are computed anew
// for each such piece.
constexpr int64_t kPiece = 64;

// One query of one head.
class Query {
 public:
  Query(const Call& call, const Index& at) : call_(call), at_(at) {}

  int64_t visible_keys() const {
    const int64_t valid = std::min(call_.inputs[1].sizes[2], call_.integers[2]);
    return call_.integers[0] != 0 ? std::min(valid, at_[2] + call_.integers[1] + 1) : valid;
  }

  double score(int64_t key) const {
    const TensorView& q = call_.inputs[0];
    const Line query = {q, offset_of(q, at_), q.strides[3]};
    const Scalar dot = add_dot({}, query, row_of(call_.inputs[1], key), q.sizes[3]);
    return dot.real() * call_.reals[0] + bias(key);
  }

  Line value(int64_t key) const { return row_of(call_.inputs[2], key); }

 private:
  Line row_of(const TensorView& keys, int64_t key) const {
    const int64_t head = at_[1] / (call_.inputs[0].sizes[1] / keys.sizes[1]);
    return {keys, offset_of(keys, {at_[0], head, key}), keys.strides[3]};
  }

  double bias(int64_t key) const {
    if (call_.inputs.size() < 4) return 0;
    const TensorView& mask = call_.inputs[3];
    const Scalar entry = load(mask, offset_of(mask, {at_[0], at_[1], at_[2], key}));
    if (mask.dtype != DType::kBool) return entry.real();
    return entry.integer() != 0 ? 0 : -INFINITY;
  }

  const Call& call_;
  Index at_;
};

}  // namespace

Status attention(const Call& call) {
  const TensorView& out = call.outputs[0];
  for (Odometer at = Odometer::lines(out, 3); !at.done(); at.advance()) {
    const Query query(call, *at);
    const int64_t keys = query.visible_keys();
    double peak = -INFINITY;
    for (int64_t key = 0; key < keys; ++key) {
      peak = apply_real(ScalarOp::kMaximum, peak, query.score(key), 0);
    }
    const bool sees_nothing = peak == -INFINITY;
    for (int64_t first = 0; first < out.sizes[3]; first += kPiece) {
      const int64_t count = std::min(kPiece, out.sizes[3] - first);
      std::array<double, kPiece> sums{};
      double total = 0;
      for (int64_t key = 0; key < keys; ++key) {
        const double weight = std::exp(query.score(key) - peak);
        const Line value = query.value(key);
        total += weight;
        for (int64_t i = 0; i < count; ++i) sums[i] += weight * value[first + i].real();
      }
      for (int64_t i = 0; i < count; ++i) {
        store(out, offset_of(out, *at) + (first + i) * out.strides[3],
              Scalar::of_real(sees_nothing ? call.reals[1] : sums[i] / total));
      }
    }
  }
  return {};
}

}  // namespace rushlight::reference
