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
constexpr std::string_view kAutomatic = "auto";
constexpr double kDefaultMinSnr = 15;

Scheme parse(std::string_view option, std::string_view text) {
  if (text == "none") return Scheme::kNone;
  const auto found = std::ranges::find(kNames, text);
  if (found == kNames.end())
    fail("{}: expected one of none, {}, found '{}'", option, comma_list(kNames), text);
  return static_cast<Scheme>(found - kNames.begin());
}

// No fixed range suits a language model, a few of whose tokens have far larger activations.
Scheme automatic_start(const QuantizationOptions& options) {
  return options.calibration && !options.max_kl ? Scheme::kInt8 : Scheme::kInt8Dynamic;
}

}  // namespace

std::string_view name_of(Scheme scheme) { return kNames[static_cast<size_t>(scheme)]; }

std::vector<std::string_view> precision_names() {
  return {kNames.begin(), kNames.begin() + kFirstInteger};
}

std::vector<std::string_view> scheme_names() {
  std::vector<std::string_view> names = {"none"};
  names.insert(names.end(), kNames.begin() + kFirstInteger, kNames.end());
  names.push_back(kAutomatic);
  return names;
}

QuantizerConfig::QuantizerConfig(const QuantizationOptions& options)
    : is_automatic(options.scheme == kAutomatic),
      scheme(is_automatic ? automatic_start(options) : parse("quantize", options.scheme)),
      precision(parse("precision", options.precision)),
      group_size(options.group_size),
      per_channel(options.per_channel),
      clips_outliers(options.observer == "histogram"),
      judges_logits(options.max_kl.has_value()) {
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
  if (options.max_kl && !(*options.max_kl > 0 && std::isfinite(*options.max_kl)))
    fail("max KL: expected a positive number of nats, found {}", *options.max_kl);
  if (options.max_kl && options.min_snr.value_or(0) != 0)
    fail("a min SNR and a max KL are both given; outputs are judged by one or the other");
  if (options.min_snr != 0)
    floor = options.max_kl ? -10 * std::log10(*options.max_kl)
                           : options.min_snr.value_or(kDefaultMinSnr);
  if (!is_active() && (options.min_snr.value_or(0) != 0 || options.max_kl || options.calibration ||
                       options.validation)) {
    fail("{} is given, but nothing is to be quantized; choose a scheme, such as 'int8'",
         options.calibration  ? "calibration data"
         : options.validation ? "validation data"
         : options.max_kl     ? "a max KL"
                              : "a min SNR");
  }
}

}  // namespace rushlight
