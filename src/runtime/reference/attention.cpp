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

double real_at(const Line& line, int64_t i) {
  return convert(line[i], line.tensor.dtype, DType::kF64).real();
}

// One query of one head.
class Query {
 public:
  Query(const Op::AnyAttention& op, const Index& at) : op_(op), at_(at) {}

  int64_t visible_keys() const {
    const int64_t valid = std::min(op_.k.sizes[2], op_.valid_length);
    return op_.causal ? std::min(valid, at_[2] + op_.causal_offset + 1) : valid;
  }

  double score(int64_t key) const {
    const TensorView& q = op_.q;
    const Line query = {q, offset_of(q, at_), q.strides[3]}, row = row_of(op_.k, key);
    double dot = 0;
    for (int64_t i = 0; i < q.sizes[3]; ++i) dot += query[i].real() * real_at(row, i);
    return dot * scale_of(op_.k_scales, key) * op_.scale + bias(key);
  }

  Line value(int64_t key) const { return row_of(op_.v, key); }

  double scale_of(const TensorView& scales, int64_t key) const {
    return op_.has_scales ? row_of(scales, key)[0].real() : 1;
  }

 private:
  Line row_of(const TensorView& keys, int64_t key) const {
    const int64_t head = at_[1] / (op_.q.sizes[1] / keys.sizes[1]);
    return {keys, offset_of(keys, {at_[0], head, key}), keys.strides[3]};
  }

  double bias(int64_t key) const {
    if (op_.mask == nullptr) return 0;
    const TensorView& mask = *op_.mask;
    const Scalar entry = load(mask, offset_of(mask, {at_[0], at_[1], at_[2], key}));
    if (mask.dtype != DType::kBool) return entry.real();
    return entry.integer() != 0 ? 0 : -INFINITY;
  }

  const Op::AnyAttention& op_;
  Index at_;
};

void attend(const Op::AnyAttention& op) {
  for (Odometer at = Odometer::lines(op.out, 3); !at.done(); at.advance()) {
    const Query query(op, *at);
    const int64_t keys = query.visible_keys();
    double peak = -INFINITY;
    for (int64_t key = 0; key < keys; ++key) {
      peak = apply_real(ScalarOp::kMaximum, peak, query.score(key), 0);
    }
    const bool sees_nothing = peak == -INFINITY;
    for (int64_t first = 0; first < op.out.sizes[3]; first += kPiece) {
      const int64_t count = std::min(kPiece, op.out.sizes[3] - first);
      std::array<double, kPiece> sums{};
      double total = 0;
      for (int64_t key = 0; key < keys; ++key) {
        const double weight = std::exp(query.score(key) - peak);
        const Line value = query.value(key);
        total += weight;
        const double factor = weight * query.scale_of(op.v_scales, key);
        for (int64_t i = 0; i < count; ++i) sums[i] += factor * real_at(value, first + i);
      }
      for (int64_t i = 0; i < count; ++i) {
        store(op.out, offset_of(op.out, *at) + (first + i) * op.out.strides[3],
              Scalar::of_real(sees_nothing ? op.masked_row : sums[i] / total));
      }
    }
  }
}

}  // namespace

Status attention(const Op::Attention& op) {
  attend(op);
  return {};
}

Status int8_attention(const Op::Int8Attention& op) {
  attend(op);
  return {};
}

}  // namespace rushlight::reference
