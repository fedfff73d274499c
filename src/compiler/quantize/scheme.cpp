#include "compiler/quantize/scheme.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "format/cpu_kernels.h"
#include "format/quantization.h"
#include "support/error.h"
#include "support/lists.h"

namespace rushlight {
namespace {

// Each stands at its Scheme's number. "none" is another name for the first.
constexpr std::array<std::string_view, 8> kNames = {
    "fp32", "fp16", "bf16", "int8", "int8-dynamic", "int8-weights", "int4", "int4-weights"};
constexpr auto kFirstInteger = static_cast<size_t>(Scheme::kInt8);

Scheme parse(std::string_view option, std::string_view text) {
  if (text == "none") return Scheme::kNone;
  const auto found = std::ranges::find(kNames, text);
  if (found == kNames.end())
    fail("{}: expected one of none, {}, found '{}'", option, comma_list(kNames), text);
  return static_cast<Scheme>(found - kNames.begin());
}

}  // namespace

std::string_view name_of(Scheme scheme) { return kNames[static_cast<size_t>(scheme)]; }

std::vector<std::string_view> precision_names() {
  return {kNames.begin(), kNames.begin() + kFirstInteger};
}

std::vector<std::string_view> scheme_names() {
  std::vector<std::string_view> names = {"none"};
  names.insert(names.end(), kNames.begin() + kFirstInteger, kNames.end());
  return names;
}

QuantizerConfig::QuantizerConfig(const QuantizationOptions& options)
    : scheme(parse("quantize", options.scheme)),
      precision(parse("precision", options.precision)),
      group_size(options.group_size),
      per_channel(options.per_channel),
      clips_outliers(options.observer == "histogram") {
  if (group_size <= 0 || group_size > kMaxIntegerDepth ||
      group_size % cpu_kernel::kGroupMultiple != 0) {
    fail("group size: expected a positive multiple of {} below {}, found {}",
         cpu_kernel::kGroupMultiple, kMaxIntegerDepth, group_size);
  }
  for (const auto& [filter, name] : options.overrides) {
    overrides.emplace_back(filter, parse(fmt::format("override '{}'", filter), name));
  }
  if (options.min_snr && !std::isfinite(*options.min_snr)) {
    fail("min SNR: expected a finite number of decibels, found {}", *options.min_snr);
  }
  if (!is_active() && (options.min_snr || options.calibration)) {
    fail("{} is given, but nothing is to be quantized; choose a scheme, such as 'int8'",
         options.min_snr ? "a min SNR" : "calibration data");
  }
}

}  // namespace rushlight
