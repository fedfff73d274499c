#include "compiler/quantize/observer.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "compiler/quantize/rounding.h"

namespace rushlight {

void Observer::add(std::span<const float> values) {
  const float magnitude = largest_magnitude(values);
  is_finite_ &= std::isfinite(magnitude);
  if (!is_finite_ || magnitude == 0) return;
  widen_to(magnitude);
  constexpr int kMiddle = kBins / 2;
  const double bins_per_unit = kMiddle / bound_;
  float low = low_;
  float high = high_;
  for (const float x : values) {
    low = std::min(low, x);
    high = std::max(high, x);
    has_exponent_[std::bit_cast<uint32_t>(x) >> 23 & 0xFF] = true;
    // Zero is exact under any qparams, and would only outweigh the other values.
    counts_[static_cast<int>(x * bins_per_unit + kMiddle)] += x != 0 ? 1 : 0;
  }
  low_ = low;
  high_ = high;
}

void Observer::widen_to(float magnitude) {
  if (bound_ == 0) bound_ = std::ldexp(1.0, std::ilogb(magnitude));
  for (; bound_ <= magnitude; bound_ *= 2) {
    std::vector<int64_t> merged(kBins);
    for (int bin = 0; bin < kBins; ++bin) merged[kBins / 4 + bin / 2] += counts_[bin];
    counts_ = std::move(merged);
  }
}

// A scale that covered a mask would round every other value to zero.
bool Observer::holds_a_mask() const {
  double above = 0;
  for (int exponent = 255; exponent > 0; --exponent) {
    if (!has_exponent_[exponent]) continue;
    const double size = std::ldexp(1.0, exponent - 127);
    if (above > kGapBelowMask * size) return true;
    if (size < kSmallestMask) return false;
    above = size;
  }
  return false;
}

Affine Observer::min_mse_qparams() const {
  // The count, sum and sum of squares of the values in the bins before each edge.
  struct Moments {
    double count = 0, sum = 0, squares = 0;
  };
  const double width = 2 * bound_ / kBins;
  const auto edge_at = [&](int edge) { return edge * width - bound_; };
  std::vector<Moments> before(kBins + 1);
  for (int bin = 0; bin < kBins; ++bin) {
    const auto count = static_cast<double>(counts_[bin]);
    const double middle = edge_at(bin) + width / 2;
    const auto [n, sum, squares] = before[bin];
    before[bin + 1] = {n + count, sum + count * middle, squares + count * middle * middle};
  }
  const auto error_of_moving = [&](int first, int last, double target) {
    const Moments& a = before[first];
    const Moments& b = before[last];
    return b.squares - a.squares - 2 * target * (b.sum - a.sum) +
           target * target * (b.count - a.count);
  };
  // What is clipped moves to the nearer end. The rest has the error of uniform rounding.
  const auto error = [&](int first, int last) {
    const double step = (last - first) * width / 255;
    return error_of_moving(0, first, edge_at(first)) + error_of_moving(last, kBins, edge_at(last)) +
           (before[last].count - before[first].count) * step * step / 12;
  };

  // The two ends hardly interact, so a few rounds of coordinate descent settle them.
  constexpr int kRounds = 3;
  int first = 0;
  int last = kBins;
  for (int round = 0; round < kRounds; ++round) {
    for (int edge = 0; edge <= kBins / 2; ++edge) {
      if (error(edge, last) < error(first, last)) first = edge;
      if (error(first, kBins - edge) < error(first, last)) last = kBins - edge;
    }
  }
  return affine_spanning(std::max(low_, static_cast<float>(edge_at(first))),
                         static_cast<float>(std::min<double>(high_, edge_at(last))));
}

std::optional<Affine> Observer::qparams(bool clips_outliers) const {
  if (!is_finite_ || holds_a_mask()) return std::nullopt;
  return clips_outliers && bound_ > 0 ? min_mse_qparams() : affine_spanning(low_, high_);
}

}  // namespace rushlight
