#include "compiler/driver/comparison.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <unordered_set>

#include "compiler/ops/assembly.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/quantization.h"

namespace rushlight {
namespace {

using Difference = Verification::Difference;

// A long double holds every int64 exactly on x86-64 and on Arm's Linux.
using Number = long double;

std::vector<Number> numbers_of(const SharedTensor& tensor) {
  const SharedTensor dense = to_row_major(tensor);
  std::vector<Number> values(dense.view.element_count());
  for (size_t i = 0; i < values.size(); ++i) {
    const Scalar value = load(dense.view, static_cast<int64_t>(i));
    values[i] =
        is_float(dense.view.dtype) ? Number{value.real()} : static_cast<Number>(value.integer());
  }
  return values;
}

// The median, so that one huge element, as in a mask, cannot excuse the rest.
Number typical_size(std::vector<Number> values) {
  std::erase_if(values, [](Number x) { return x == 0 || !std::isfinite(x); });
  if (values.empty()) return 0;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle, {}, [](Number x) { return std::abs(x); });
  return std::abs(*middle);
}

// Mask values, such as -10000, are ignored.
double rounding_among(std::span<const Number> values) {
  constexpr Number kMinMask = 1e4;
  Number largest = 0;
  for (const Number x : values)
    largest = std::abs(x) < kMinMask ? std::max(largest, std::abs(x)) : largest;
  return 1e-6 * static_cast<double>(largest);
}

double tolerance_of(DType dtype) {
  if (dtype == DType::kBF16) return 0x1p-4;
  if (dtype == DType::kF16) return 0x1p-6;
  return is_float(dtype) ? 1e-3 : 0;
}

// The share of the labels that always giving the commonest one would get wrong.
double baseline_error(const SharedTensor& labels) {
  std::map<Number, int64_t> counts;
  int64_t commonest = 0;
  for (const Number label : numbers_of(labels)) commonest = std::max(commonest, ++counts[label]);
  return 1 - static_cast<double>(commonest) / static_cast<double>(labels.view.element_count());
}

// How much of a tensor's signal power, in decibels, is due to its mean.
double offset_decibels(const SharedTensor& tensor) {
  std::vector<Number> values = numbers_of(tensor);
  std::erase_if(values, [](Number x) { return !std::isfinite(x); });
  if (values.empty()) return 0;
  const Number mean =
      std::reduce(values.begin(), values.end()) / static_cast<Number>(values.size());
  Number variance = 0;
  for (const Number x : values)
    variance += (x - mean) * (x - mean) / static_cast<Number>(values.size());
  return variance == 0 ? 0 : 10 * std::log10(static_cast<double>(1 + mean * mean / variance));
}

}  // namespace

double rounding_of(const SharedTensor& tensor) { return rounding_among(numbers_of(tensor)); }

Difference compare(const SharedTensor& found, const SharedTensor& expected) {
  if (!std::ranges::equal(found.view.shape(), expected.view.shape()))
    return {.is_acceptable = false, .largest = INFINITY, .snr = -HUGE_VAL, .agreement = 0};
  const double tolerance = tolerance_of(found.view.dtype);
  const std::vector<Number> a = numbers_of(found);
  const std::vector<Number> b = numbers_of(expected);
  const Number typical = typical_size(b);
  const double rounding = is_float(found.view.dtype) ? rounding_among(b) : 0;
  Difference difference = {.is_judged = !a.empty()};
  Number signal = 0;
  Number noise = 0;
  double unequal = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    if (std::isfinite(b[i])) signal += b[i] * b[i];
    if (a[i] == b[i] || (std::isnan(a[i]) && std::isnan(b[i]))) continue;
    const Number error = std::isfinite(a[i] - b[i]) ? std::abs(a[i] - b[i]) : INFINITY;
    difference.is_acceptable &=
        std::isfinite(error) && error <= tolerance * (std::abs(b[i]) + typical) + rounding;
    difference.largest = std::max(difference.largest, static_cast<double>(error));
    noise += error * error;
    ++unequal;
  }
  difference.snr = noise == 0 ? INFINITY : 10 * static_cast<double>(std::log10(signal / noise));
  if (unequal > 0) difference.agreement = 1 - unequal / static_cast<double>(a.size());
  return difference;
}

// It looks back, through what only moves or maps elements, for a float that was computed.
bool holds_labels(Value x) {
  std::unordered_set<int> seen;
  for (Values pending = {x}; !pending.empty();) {
    const Value value = pending.back();
    pending.pop_back();
    if (value.dtype() == DType::kBool || constant_of(value) != nullptr) continue;
    if (!seen.insert(value.id()).second) continue;
    const Node* node = value.node();
    if (node != nullptr && (is_selection(*node) || node->op->view != nullptr)) {
      pending.push_back(node->inputs[0]);
    } else if (node != nullptr && (node->is(kMap) || node->is(kConcat) || node->is(kQuantize))) {
      pending.insert(pending.end(), node->inputs.begin(), node->inputs.end());
    } else if (is_float(value.dtype())) {
      return false;
    }
  }
  return true;
}

bool is_acceptable(const QuantizedResult& result) {
  const Difference found = compare(result.found, result.expected);
  if (found.is_acceptable || !std::isfinite(found.largest)) return found.is_acceptable;
  // Rounding that goes the other way in one layer changes all the rounding after it, so a result
  // may have twice the error of the reference kernels.
  const Difference rounded = compare(result.rounded, result.expected);
  if (result.holds_labels) {
    // Against a baseline, or a mask that is mostly background would pass when it is left empty.
    constexpr double kMaxOfBaseline = 0.2;
    constexpr double kChanceFlips = 3;
    const auto count = static_cast<double>(result.expected.view.element_count());
    const double error = 1 - found.agreement;
    return error <= kMaxOfBaseline * baseline_error(result.expected) &&
           (result.arrived_quantized ||
            error <= 2 * (1 - rounded.agreement) + kChanceFlips / count);
  }
  constexpr double kTwiceTheNoise = 6;
  // For a model that arrives quantized there is no float run to measure its noise by.
  constexpr double kOwnRounding = 20;
  // A result below this SNR is unusable, whatever the cause.
  constexpr double kMinSignal = 10;
  const double allowed =
      std::min(rounded.snr - kTwiceTheNoise, result.arrived_quantized ? kOwnRounding : INFINITY);
  // Probabilities and pixels sit on an offset, which even a ruined model gets right.
  return found.snr >= std::max(allowed, kMinSignal + offset_decibels(result.expected));
}

}  // namespace rushlight
