#include "compiler/quantize/meters.h"

#include <vector>

#include "base/scalar.h"
#include "compiler/quantize/observer.h"

namespace rushlight {
namespace {

std::vector<double> log_softmax_at(const TensorView& logits, int64_t first, int64_t count) {
  std::vector<double> row(count);
  for (int64_t i = 0; i < count; ++i) row[i] = load(logits, first + i).real();
  const double greatest = std::ranges::max(row);
  double total = 0;
  for (const double x : row) total += std::exp(x - greatest);
  const double shift = greatest + std::log(total);
  for (double& x : row) x -= shift;
  return row;
}

}  // namespace

void NoiseMeter::add(const TensorView& exact, const TensorView& found) {
  if (!std::ranges::equal(exact.shape(), found.shape())) {  // Sizes may depend on data.
    noise_ = INFINITY;
    return;
  }
  const int64_t count = exact.element_count();
  if (count == 0) return;
  if (!scores_) return add_line(exact, found, 0, 1, count);
  int64_t step = 1;
  for (int dim = scores_->dim + 1; dim < exact.rank; ++dim) step *= exact.sizes[dim];
  const int64_t length = exact.sizes[scores_->dim];
  for (int64_t line = 0; line < count / length; ++line)
    add_line(exact, found, line / step * step * length + line % step, step, length);
}

void NoiseMeter::add_line(const TensorView& exact, const TensorView& found, int64_t first,
                          int64_t step, int64_t count) {
  // A mask of any size is this far below zero, and no noise reaches it.
  constexpr double kLeastFill = -64;
  const bool is_float32 = exact.dtype == DType::kF32;
  const bool is_centred = scores_ && count > 1;
  const auto for_each_signal = [&](const auto& function) {
    for (int64_t n = 0, i = first; n < count; ++n, i += step) {
      const double wanted = is_float32 ? exact.as<float>()[i] : load(exact, i).real();
      const double actual = is_float32 ? found.as<float>()[i] : load(found, i).real();
      const bool is_fill = wanted <= kLeastFill && actual == wanted;
      const bool is_impossible =
          scores_ && scores_->are_log_probabilities && wanted <= kLeastFill && actual <= kLeastFill;
      if (!std::isnan(wanted) && !(std::isinf(wanted) && actual == wanted) && !is_fill &&
          !is_impossible) {
        function(wanted, actual);
      }
    }
  };
  double mean = 0, terms = 0;
  if (is_centred)
    for_each_signal([&](double wanted, double) { mean += (wanted - mean) / ++terms; });
  for_each_signal([&](double wanted, double actual) {
    const double size = std::abs(wanted - mean);
    if (size < kSmallestMask) {
      signal_ += size * size;
      largest_ = std::max(largest_, size);
    } else {
      huge_signal_ += size * size;
      smallest_huge_ = std::min(smallest_huge_, size);
    }
    noise_ += (actual - wanted) * (actual - wanted);
  });
}

double NoiseMeter::decibels() const {
  if (noise_ == 0) return INFINITY;
  // What a mask put there is not signal.
  const bool is_masked = largest_ > 0 && smallest_huge_ > kGapBelowMask * largest_;
  const double signal = signal_ + (is_masked ? 0 : huge_signal_);
  return std::isfinite(noise_) ? 10 * std::log10(signal / noise_) : -INFINITY;
}

void DivergenceMeter::add(const TensorView& exact, const TensorView& found) {
  if (!std::ranges::equal(exact.shape(), found.shape())) {
    total_ = INFINITY;
    ++rows_;
    return;
  }
  const int64_t width = exact.rank > 0 ? exact.shape().back() : 1;
  for (int64_t first = 0; first < exact.element_count(); first += width, ++rows_) {
    const std::vector<double> wanted = log_softmax_at(exact, first, width);
    const std::vector<double> actual = log_softmax_at(found, first, width);
    const auto top = std::ranges::max_element(wanted) - wanted.begin();
    same_tops_ += std::ranges::max_element(actual) - actual.begin() == top ? 1 : 0;
    for (int64_t i = 0; i < width; ++i) {
      if (std::isfinite(wanted[i])) total_ += std::exp(wanted[i]) * (wanted[i] - actual[i]);
    }
  }
}

}  // namespace rushlight
