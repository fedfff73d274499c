#include <algorithm>

#include "format/panels.h"
#include "runtime/cpu/gemm/gemm.h"
#include "runtime/cpu/simd/functions.h"
#include "runtime/cpu/simd/kernels.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// What one sample reads and writes in one step, in the terms of format/cell.h.
struct Sample {
  const float* x;
  const float* r;
  const float* before;  // The part of the state that each unit carries over: c, or else h.
  float* c;
  float* h;
};

void apply_gates(Cell cell, int64_t units, const Sample& sample) {
  for_each_vector(units, [&](int64_t unit, const auto& lanes) RUSHLIGHT_INLINE_LAMBDA {
    const auto gate = [&](const float* gates, int64_t index) RUSHLIGHT_INLINE_LAMBDA {
      return lanes.read(gates + index * units + unit);
    };
    const auto sum = [&](int64_t index) RUSHLIGHT_INLINE_LAMBDA {
      return gate(sample.x, index) + gate(sample.r, index);
    };
    Vec h = sum(0);
    if (cell == Cell::kLstm) {
      const Vec c = mul_add(sigmoid(sum(1)), gate(sample.before, 0), sigmoid(h) * tanh(sum(2)));
      lanes.write(c, sample.c + unit);
      h = sigmoid(sum(3)) * tanh(c);
    } else if (cell == Cell::kGru) {
      const Vec fresh = tanh(mul_add(sigmoid(h), gate(sample.r, 2), gate(sample.x, 2)));
      h = mul_add(sigmoid(sum(1)), gate(sample.before, 0) - fresh, fresh);
    } else {
      h = cell == Cell::kTanh ? tanh(h) : at_least(h, zeros());
    }
    lanes.write(h, sample.h + unit);
  });
}

void project(const TensorView& projection, const float* from, float* to) {
  for (int64_t i = 0; i < projection.sizes[0]; ++i) {
    const float* row = projection.as<float>() + i * projection.strides[0];
    Vec sum = zeros();
    for_each_vector(projection.sizes[1], [&](int64_t k, const auto& lanes) RUSHLIGHT_INLINE_LAMBDA {
      sum = mul_add(lanes.read(row + k), lanes.read(from + k), sum);
    });
    to[i] = sum_of_lanes(sum);
  }
}

// Each time step has two phases. In the first an item is a strip of the weight, so that each thread
// keeps its part cached from step to step. In the second it is one sample's gates.
class Recurrence final : public Step {
 public:
  Recurrence(const Op::Recurrence& op, int threads, ScratchLayout& layout)
      : op_(op),
        threads_(threads),
        batch_(op.out.sizes[1]),
        gates_(op.weight.sizes[0]),
        width_(op.weight.sizes[1]),
        states_(layout.add<const float*>(batch_)),
        sums_(layout.add<float>(batch_ * gates_)),
        unprojected_(layout.add<float>(op.projection != nullptr ? gates_ : 0)) {}

  Status begin(Scratch& scratch) override {
    for (int64_t i = 0; i < batch_; ++i)
      states_.shared(scratch)[i] = op_.state.as<float>() + i * op_.state.strides[0];
    enter(0);
    return {};
  }

  void run(Range items, Scratch& scratch) const override {
    for (int64_t i = 0; i < items.size(); ++i) {
      // Every other time step goes backwards, and so starts with the weights that are still cached.
      const int64_t item = phase_ % 4 == 2 ? items.end - 1 - i : items.begin + i;
      phase_ % 2 == 0 ? multiply_strip(item * kStripWidth, scratch) : update(item, scratch);
    }
  }

  bool advance(Scratch& /*scratch*/) override {
    enter(phase_ + 1);
    return phase_ < 2 * op_.out.sizes[0];
  }

 private:
  void enter(int64_t phase) {
    phase_ = phase;
    const int64_t items = phase % 2 == 0 ? ceil_div(gates_, kStripWidth) : batch_;
    tasks = {items, std::min(items, threads_)};
  }

  void multiply_strip(int64_t first, const Scratch& scratch) const {
    multiply({.rows = batch_,
              .columns = std::min(kStripWidth, gates_ - first),
              .lhs = states_.shared(scratch),
              .length = width_,
              .rhs = op_.weight.as<float>() + channel_offset(op_.weight, first),
              .panel_stride = op_.weight.strides[0],
              .start = op_.bias.as<float>() + first,
              .out = sums_.shared(scratch) + first,
              .out_stride = gates_});
  }

  void update(int64_t sample, const Scratch& scratch) const {
    const auto now = [&](const TensorView& tensor) {
      return tensor.as<float>() + phase_ / 2 * tensor.strides[0] + sample * tensor.strides[1];
    };
    const float*& before = states_.shared(scratch)[sample];
    float* state = now(op_.out);
    float* h = op_.projection != nullptr ? unprojected_.in(scratch) : state;
    apply_gates(op_.cell, gates_ / gate_count(op_.cell),
                {now(op_.x), sums_.shared(scratch) + sample * gates_,
                 before + (op_.cell == Cell::kLstm ? width_ : 0), state + width_, h});
    if (op_.projection != nullptr) project(*op_.projection, h, state);
    before = state;
  }

  const Op::Recurrence& op_;
  int64_t threads_;
  int64_t batch_;
  int64_t gates_;
  int64_t width_;
  ScratchLayout::Part<const float*> states_;
  ScratchLayout::Part<float> sums_;
  ScratchLayout::Part<float> unprojected_;
  int64_t phase_ = 0;
};

}  // namespace

Step& recurrence(const Op::Recurrence& op, Planner& planner) {
  return planner.make<Recurrence>(op, planner.threads(), planner.scratch);
}

RUSHLIGHT_END_ISA
