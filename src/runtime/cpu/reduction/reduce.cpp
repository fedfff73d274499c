// Mostly plain loops over arrays of totals, which the compiler vectorizes. Dense lines of floats
// have their own, which keep a total in registers.
#include <algorithm>
#include <cstdlib>
#include <type_traits>

#include "runtime/cpu/elements.h"
#include "runtime/cpu/loop_nest.h"
#include "runtime/cpu/simd/doubles.h"
#include "runtime/cpu/simd/kernels.h"
#include "runtime/cpu/simd/rows.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// The outputs that are totalled side by side, when they are closer in memory than their terms.
constexpr int64_t kBand = 256;
// The partial totals of one output, when it is the other way round.
constexpr int64_t kChains = 32;

// A shorter loop fills too little of a vector.
constexpr int64_t kMinVectorLoop = 8;

struct FloatSum : Reducer<float, Combiner::kSum> {
  RUSHLIGHT_INLINE static double of_line(const float* x, int64_t length) {
    Doubles low = {}, high = {};
    int64_t i = 0;
    for (; i + 2 * kLanes <= length; i += 2 * kLanes) {
      const Widened a = widened(load(x + i)), b = widened(load(x + i + kLanes));
      low += a.low + b.low;
      high += a.high + b.high;
    }
    for_each_vector(length - i, [&](int64_t at, auto lanes) RUSHLIGHT_INLINE_LAMBDA {
      const Widened a = widened(lanes.read(x + i + at));
      low += a.low;
      high += a.high;
    });
    return sum_of_lanes(low + high);
  }
};

// A maximum or a minimum is exact in floats, so its elements need not be widened.
template <Combiner kCombiner>
struct FloatExtreme : Reducer<float, kCombiner> {
  using Total = float;
  static constexpr float kSign = kCombiner == Combiner::kMax ? 1 : -1;

  static float widen(float element) { return element; }
  static float narrow(float total) { return total; }
  static float join(float total, float next) {
    const float best = (kCombiner == Combiner::kMax ? next > total : next < total) ? next : total;
    return __builtin_isnan(next) ? next : best;
  }
  RUSHLIGHT_INLINE static float of_line(const float* x, int64_t length) {
    const Vec best = reduce_row(
        0, length, splat(-INFINITY),
        [=](int64_t i, auto lanes)
            RUSHLIGHT_INLINE_LAMBDA { return lanes.read(x + i) * splat(kSign); },
        [](Vec a, Vec b) RUSHLIGHT_INLINE_LAMBDA { return maximum(a, b); });
    const bool has_nan = !all_lanes(splat(-INFINITY) <= best);
    return has_nan ? NAN : max_of_lanes(best) * kSign;
  }
};

// The reducer that does another's work here. One with an `of_line` totals a dense line itself.
template <class F>
F tuned(F reducer) {
  return reducer;
}
FloatSum tuned(Reducer<float, Combiner::kSum> /*reducer*/) { return {}; }
FloatExtreme<Combiner::kMax> tuned(Reducer<float, Combiner::kMax> /*reducer*/) { return {}; }
FloatExtreme<Combiner::kMin> tuned(Reducer<float, Combiner::kMin> /*reducer*/) { return {}; }
// Bools have only two reductions, "any" and "all".
Reducer<uint8_t, Combiner::kSum> tuned(Reducer<uint8_t, Combiner::kMax> /*reducer*/) { return {}; }
Reducer<uint8_t, Combiner::kMin> tuned(Reducer<uint8_t, Combiner::kProduct> /*reducer*/) {
  return {};
}

class Reduction {
 public:
  explicit Reduction(const Op::Reduce& op)
      : x_(op.x),
        out_(op.out),
        is_mean_(op.combiner == Combiner::kMean),
        kept_({&x_, &out_}),
        reduced_({&x_}) {
    uint32_t dims = 0;
    for (const int64_t dim : op.dims) dims |= 1U << dim;
    kept_.add_in_memory_order(~dims);
    reduced_.add_in_memory_order(dims);
    term_count_ = reduced_.count();
    outputs_ = kept_.remove_innermost();
    terms_ = reduced_.remove_innermost();
    lines_ = term_count_ == 0 ? 0 : reduced_.count();
    const bool are_outputs_closer = std::abs(outputs_.strides[0]) < std::abs(terms_.strides[0]);
    goes_across_ = terms_.size < kChains || (outputs_.size >= kMinVectorLoop && are_outputs_closer);
  }

  template <class F>
  Step& plan(F /*reducer*/, Planner& planner) const {
    const int64_t cuts = ceil_div<int64_t>(planner.threads(), kept_.count());
    const int64_t band =
        std::min(kBand, round_up(ceil_div(outputs_.size, cuts), goes_across_ ? 16 : 1));
    const int64_t bands = ceil_div(outputs_.size, band);
    return planner.step(planner.ranges_of(kept_.count() * bands), [=, this](Range items, Scratch&) {
      for (int64_t task = items.begin; task < items.end; ++task) {
        const int64_t first = task % bands * band;
        const Offsets at = kept_.offsets(task / bands);
        reduce_band<F>(x_.as<typename F::Element>() + at[0] + first * outputs_.strides[0],
                       out_.as<typename F::Element>() + at[1] + first * outputs_.strides[1],
                       std::min(band, outputs_.size - first));
      }
    });
  }

 private:
  template <class F>
  RUSHLIGHT_INLINE static void join(typename F::Total* __restrict totals,
                                    const typename F::Element* x, int64_t stride, int64_t count) {
    if (stride == 1) {
      for (int64_t i = 0; i < count; ++i) totals[i] = F::join(totals[i], F::widen(x[i]));
    } else {
      for (int64_t i = 0; i < count; ++i) totals[i] = F::join(totals[i], F::widen(x[i * stride]));
    }
  }

  // Whether any bool is set, or all are. Their bytes need not be widened for that.
  template <bool kIsAny>
  bool test_bytes(const uint8_t* x) const {
    uint8_t total = kIsAny ? 0 : 1;
    for (int64_t line = 0; line < lines_; ++line) {
      const uint8_t* terms = x + reduced_.offsets(line)[0];
      for (int64_t i = 0; i < terms_.size; ++i)
        total = kIsAny ? std::max(total, terms[i]) : std::min(total, terms[i]);
    }
    return total != 0;
  }

  template <class F>
  typename F::Total total_along(const typename F::Element* x) const {
    if constexpr (F::kIsBool) {
      if (terms_.strides[0] == 1) return test_bytes<F::identity() <= 0>(x);
    }
    typename F::Total chains[kChains];
    std::fill_n(chains, kChains, F::identity());
    const int64_t stride = terms_.strides[0];
    for (int64_t line = 0; line < lines_; ++line) {
      const auto* terms = x + reduced_.offsets(line)[0];
      int64_t i = 0;
      for (; i + kChains <= terms_.size; i += kChains) {
        join<F>(chains, terms + i * stride, stride, kChains);
      }
      for (int n = 0; i < terms_.size; ++i, ++n) {
        chains[n] = F::join(chains[n], F::widen(terms[i * stride]));
      }
    }
    for (int64_t half = kChains / 2; half > 0; half /= 2) {
      for (int64_t n = 0; n < half; ++n) chains[n] = F::join(chains[n], chains[n + half]);
    }
    return chains[0];
  }

  template <class F>
  void join_band(typename F::Total* totals, const typename F::Element* x, int64_t count) const {
    if constexpr (requires { F::of_line(x, count); }) {
      if (terms_.strides[0] == 1 && terms_.size >= kMinVectorLoop) {
        for (int64_t line = 0; line < lines_; ++line) {
          const float* terms = x + reduced_.offsets(line)[0];
          for (int64_t i = 0; i < count; ++i) {
            totals[i] =
                F::join(totals[i], F::of_line(terms + i * outputs_.strides[0], terms_.size));
          }
        }
        return;
      }
    }
    if (goes_across_) {
      for (int64_t line = 0; line < lines_; ++line) {
        const auto* terms = x + reduced_.offsets(line)[0];
        for (int64_t i = 0; i < terms_.size; ++i) {
          join<F>(totals, terms + i * terms_.strides[0], outputs_.strides[0], count);
        }
      }
    } else {
      for (int64_t i = 0; i < count; ++i) totals[i] = total_along<F>(x + i * outputs_.strides[0]);
    }
  }

  template <class F>
  void reduce_band(const typename F::Element* x, typename F::Element* out, int64_t count) const {
    alignas(kAlignment) typename F::Total totals[kBand];
    std::fill_n(totals, count, F::identity());
    join_band<F>(totals, x, count);
    if constexpr (std::is_same_v<typename F::Total, double>) {
      const auto divisor = static_cast<double>(term_count_);
      for (int64_t i = 0; i < count && is_mean_; ++i) totals[i] /= divisor;
    }
    const int64_t stride = outputs_.strides[1];
    if (F::kIsReal && stride == 1) {
      for (int64_t i = 0; i < count; ++i) out[i] = F::narrow(totals[i]);
    } else {
      for (int64_t i = 0; i < count; ++i) out[i * stride] = F::narrow(totals[i]);
    }
  }

  const TensorView& x_;
  const TensorView& out_;
  bool is_mean_;
  // Each nest lacks its innermost loop, which stands beside it.
  LoopNest kept_;
  Loop outputs_;
  LoopNest reduced_;
  Loop terms_;
  int64_t term_count_;
  int64_t lines_;
  bool goes_across_;
};

}  // namespace

Step& reduce(const Op::Reduce& op, Planner& planner) {
  const auto& reduction = planner.make<Reduction>(op);
  return with_reducer(op.x.dtype, op.combiner, [&](auto reducer) -> Step& {
    return reduction.plan(tuned(reducer), planner);
  });
}

RUSHLIGHT_END_ISA
