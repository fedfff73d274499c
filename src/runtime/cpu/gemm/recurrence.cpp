#include <algorithm>

#include "format/panels.h"
#include "runtime/cpu/gemm/gemm.h"
#include "runtime/cpu/simd/functions.h"
#include "runtime/cpu/simd/integers.h"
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

void apply_gates(Cell cell, int64_t units, Range part, const Sample& sample) {
  for_each_vector(part.size(), [&](int64_t i, const auto& lanes) RUSHLIGHT_INLINE_LAMBDA {
    const int64_t unit = part.begin + i;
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

// One sample is bound by the cache's bandwidth, which one stream of weights uses best. So the
// accumulators that hide the FMA latency take turns down a single panel.
RUSHLIGHT_INLINE void multiply_panel(const float* state, const float* panel, int64_t depth,
                                     float* out) {
  constexpr int kSums = 8;
  constexpr int kRows = kSums / kVectorsPerPanel;
  Vec sums[kSums];
  RUSHLIGHT_UNROLL
  for (Vec& sum : sums) sum = zeros();
  const auto add = [&](int count) RUSHLIGHT_INLINE_LAMBDA {
    RUSHLIGHT_UNROLL
    for (int i = 0; i < count * kVectorsPerPanel; ++i)
      sums[i] = mul_add(splat(state[i / kVectorsPerPanel]), load(panel + i * kLanes), sums[i]);
    state += count;
    panel += count * kPanelWidth;
  };
  for (; depth >= kRows; depth -= kRows) add(kRows);
  for (; depth > 0; --depth) add(1);
  RUSHLIGHT_UNROLL
  for (int i = kSums - 1; i >= kVectorsPerPanel; --i)
    sums[i % kVectorsPerPanel] = sums[i % kVectorsPerPanel] + sums[i];
  RUSHLIGHT_UNROLL
  for (int i = 0; i < kVectorsPerPanel; ++i) store(sums[i], out + i * kLanes);
}

// An item is all the gates of some units, for a block of samples. So a time step has one barrier,
// and each thread keeps its part of the weight cached. A projection is a second phase, by samples.
class Recurrence final : public Step {
 public:
  Recurrence(const Op::Recurrence& op, int64_t threads, ScratchLayout& layout)
      : op_(op),
        threads_(threads),
        batch_(op.out.sizes[1]),
        units_(op.weight.sizes[0] / gate_count(op.cell)),
        width_(op.weight.sizes[1]),
        sums_stride_(round_up(op.weight.sizes[0], kPanelWidth)),
        parts_{ceil_div(units_, kPanelWidth),
               std::clamp<int64_t>(ceil_div(units_, kPanelWidth), 1, threads)},
        blocks_{batch_, std::clamp(threads / parts_.count, ceil_div(batch_, kMaxSamples), batch_)},
        sums_(layout.add<float>(blocks_.largest() * sums_stride_)),
        unprojected_(layout.add<float>(op.projection != nullptr ? batch_ * units_ : 0)) {
    share_out();
  }

  void run(Range items, Scratch& scratch) const override {
    for (int64_t item = items.begin; item < items.end; ++item) {
      if (is_projecting_) {
        project(*op_.projection, unprojected_.shared(scratch) + item * units_,
                row_of(op_.out, time_, item));
        continue;
      }
      const Range panels = parts_[item / blocks_.count];
      const Range units = {panels.begin * kPanelWidth, std::min(panels.end * kPanelWidth, units_)};
      const Range samples = blocks_[item % blocks_.count];
      multiply_part(units, samples, sums_.in(scratch));
      for (int64_t i = samples.begin; i < samples.end; ++i)
        update(units, i, sums_.in(scratch) + (i - samples.begin) * sums_stride_, scratch);
    }
  }

  bool advance(Scratch& /*scratch*/) override {
    is_projecting_ = op_.projection != nullptr && !is_projecting_;
    if (!is_projecting_) ++time_;
    share_out();
    return time_ < op_.out.sizes[0];
  }

 private:
  // The sums of this many samples stay cached until their gates are applied.
  static constexpr int64_t kMaxSamples = 8 * kTileRows;

  void share_out() {
    const int64_t items = is_projecting_ ? batch_ : parts_.count * blocks_.count;
    tasks = {items, std::min(items, threads_)};
  }

  static float* row_of(const TensorView& tensor, int64_t time, int64_t sample) {
    return tensor.as<float>() + time * tensor.strides[0] + sample * tensor.strides[1];
  }
  const float* state_before(int64_t sample) const {
    return time_ == 0 ? op_.state.as<float>() + sample * op_.state.strides[0]
                      : row_of(op_.out, time_ - 1, sample);
  }

  // Every other time step goes backwards, and so starts with the weights that are still cached.
  int64_t in_turn(Range range, int64_t i) const {
    return time_ % 2 == 0 ? range.begin + i : range.end - 1 - i;
  }

  void multiply_part(Range units, Range samples, float* sums) const {
    const float* states[kMaxSamples];
    for (int64_t i = 0; i < samples.size(); ++i) states[i] = state_before(samples.begin + i);
    // The gates of all the units are one run of columns.
    const int64_t runs = units.size() == units_ ? 1 : gate_count(op_.cell);
    const int64_t length = units.size() == units_ ? op_.weight.sizes[0] : units.size();
    for (int64_t run = 0; run < runs; ++run) {
      const int64_t first = in_turn({0, runs}, run) * units_ + units.begin;
      // Whole panels, because one that two gates share is written for both.
      const int64_t end = std::min(round_up(first + length, kPanelWidth), op_.weight.sizes[0]);
      multiply_columns({first - first % kPanelWidth, end}, states, samples.size(), sums);
    }
  }

  // `columns` start at a panel's edge.
  void multiply_columns(Range columns, const float* const* states, int64_t samples,
                        float* sums) const {
    const int64_t strip = batch_ == 1 ? kPanelWidth : kStripWidth;
    const int64_t strips = ceil_div(columns.size(), strip);
    for (int64_t i = 0; i < strips; ++i) {
      const int64_t first = columns.begin + in_turn({0, strips}, i) * strip;
      const int64_t count = std::min(strip, columns.end - first);
      const float* panels = op_.weight.as<float>() + first / kPanelWidth * op_.weight.strides[0];
      const float* bias = op_.bias.as<float>() + first;
      if (batch_ == 1) {
        prefetch(reinterpret_cast<uintptr_t>(row_of(op_.x, time_, 0) + first));
        multiply_panel(states[0], panels, width_, sums + first);
        for_each_vector(count, [&](int64_t k, auto lanes) {
          store(load(sums + first + k) + lanes.read(bias + k), sums + first + k);
        });
        continue;
      }
      multiply({.rows = samples,
                .columns = count,
                .lhs = states,
                .length = width_,
                .rhs = panels,
                .panel_stride = op_.weight.strides[0],
                .to = {.start = bias, .out = sums + first, .out_stride = sums_stride_}});
    }
  }

  void update(Range units, int64_t sample, const float* sums, const Scratch& scratch) const {
    float* state = row_of(op_.out, time_, sample);
    apply_gates(
        op_.cell, units_, units,
        {row_of(op_.x, time_, sample), sums,
         state_before(sample) + (op_.cell == Cell::kLstm ? width_ : 0), state + width_,
         op_.projection != nullptr ? unprojected_.shared(scratch) + sample * units_ : state});
  }

  const Op::Recurrence& op_;
  int64_t threads_;
  int64_t batch_;
  int64_t units_;
  int64_t width_;
  int64_t sums_stride_;
  Split parts_;   // Splits the units, in panels.
  Split blocks_;  // Splits the samples.
  ScratchLayout::Part<float> sums_;
  ScratchLayout::Part<float> unprojected_;
  int64_t time_ = 0;
  bool is_projecting_ = false;
};

}  // namespace

Step& recurrence(const Op::Recurrence& op, Planner& planner) {
  return planner.make<Recurrence>(op, planner.threads(), planner.scratch);
}

RUSHLIGHT_END_ISA
