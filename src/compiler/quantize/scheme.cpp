#include "compiler/quantize/scheme.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "format/cpu_kernels.h"
#include "format/quantization.h"
#include "support/error.h"

namespace rushlight {
namespace {

using enum Scheme;
using Name = std::pair<std::string_view, Scheme>;

// The precisions, then the quantization schemes.
constexpr std::array<Name, 9> kNames = {{{"fp32", kNone},
                                         {"fp16", kFloat16},
                                         {"bf16", kBFloat16},
                                         {"none", kNone},
                                         {"int8", kInt8},
                                         {"int8-dynamic", kInt8Dynamic},
                                         {"int8-weights", kInt8Weights},
                                         {"int4", kInt4},
                                         {"int4-weights", kInt4Weights}}};
constexpr size_t kPrecisionCount = 3;

Scheme parse(std::string_view option, std::string_view text, std::span<const Name> names) {
  std::string list;
  for (const auto& [name, scheme] : names) {
    if (name == text) return scheme;
    list += fmt::format("{}'{}'",
                        list.empty()                 ? ""
                        : name == names.back().first ? " or "
                                                     : ", ",
                        name);
  }
  fail("{}: expected {}, found '{}'", option, list, text);
}

}  // namespace

std::string_view name_of(Scheme scheme) {
  return std::ranges::find(kNames, scheme, &Name::second)->first;
}

Settings::Settings(const QuantizationOptions& options)
    : scheme(parse("quantize", options.scheme, std::span(kNames).subspan(kPrecisionCount))),
      precision(parse("precision", options.precision, std::span(kNames).first(kPrecisionCount))),
      group_size(options.group_size),
      per_channel(options.per_channel),
      clips_outliers(options.observer == "histogram") {
  if (!clips_outliers && options.observer != "minmax") {
    fail("observer: expected 'histogram' or 'minmax', found '{}'", options.observer);
  }
  if (group_size <= 0 || group_size > kMaxIntegerDepth ||
      group_size % cpu_kernel::kGroupMultiple != 0) {
    fail("group size: expected a positive multiple of {} below {}, found {}",
         cpu_kernel::kGroupMultiple, kMaxIntegerDepth, group_size);
  }
  for (const auto& [filter, name] : options.overrides) {
    overrides.emplace_back(filter, parse(fmt::format("override '{}'", filter), name, kNames));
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
