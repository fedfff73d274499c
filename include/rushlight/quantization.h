// How to quantize while compiling, and what that cost. docs/quantization.md is the guide.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "rushlight/shared.h"

namespace rushlight {

class MethodInfo;

/// The flat inputs of one call.
using Sample = std::vector<SharedTensor>;

struct QuantizationOptions {
  /// "none", "int8", "int8-dynamic", "int8-weights", "int4" or "int4-weights"; or "auto", for
  /// the fastest of those on each layer with which the outputs reach `min_snr`.
  std::string scheme = "none";
  /// "fp32", "fp16" or "bf16": how the weights are stored that `scheme` does not cover.
  std::string precision = "fp32";
  /// How many 4-bit weights share a scale. A multiple of 8.
  int64_t group_size = 32;
  /// Whether an int8 weight has a scale for each output channel, or one in all.
  bool per_channel = true;
  /// How calibration picks a range: "histogram" or "minmax".
  std::string observer = "histogram";
  /// Each is a filter and a scheme or precision. A filter is a module's name, in which `*` and `?`
  /// are wildcards, or "type:CLASS", or "op:NAME".
  std::vector<std::pair<std::string, std::string>> overrides;
  /// The fewest layers stay more precise that give each output this many decibels: 15 unless it is
  /// set. With 0, none does.
  std::optional<double> min_snr;
  /// If set, outputs are logits, and are held to this KL divergence, in nats, in place of an SNR.
  std::optional<double> max_kl;
  /// Whether the report measures each layer, which takes a run of the model for each.
  bool report = true;

  /// Gives real inputs for a method, in the order to run them. "int8" needs some; otherwise they
  /// serve only to measure, and the inputs that the model was exported with stand in.
  std::function<std::vector<Sample>(const MethodInfo& method)> calibration;
  /// Told how far a long stage has come, from 0 to `total`.
  std::function<void(std::string_view stage, int64_t done, int64_t total)> progress;
  /// Gives other inputs, on which the outputs are then judged in place of the calibration data.
  std::function<std::vector<Sample>(const MethodInfo& method)> validation;
};

/// Ratios of signal to noise, in decibels, against the float32 program. One that is exact has an
/// infinite ratio.
struct QuantizationReport {
  struct Output {
    std::string method;
    /// After the results come the inputs that the method writes, and then its states.
    int index = 0;
    /// For an integer or bool output, the worst of the floats that it comes from.
    double snr = 0;
    /// Only with `max_kl`.
    std::optional<double> kl;
    /// With `kl`, the share of the rows of logits whose greatest stays where it was.
    std::optional<double> same_top;
  };

  struct Layer {
    std::string method;
    std::string module;
    std::string op;  ///< "linear", "conv" or "embedding".
    std::string scheme;
    /// Of the worst output, if this layer alone is quantized. None if it was not measured.
    std::optional<double> snr;
    /// Why it does not have the scheme that was asked for, or empty.
    std::string note;
  };

  /// How many calls were measured.
  int64_t samples = 0;
  /// Worst first.
  std::vector<Output> outputs;
  /// Worst first.
  std::vector<Layer> layers;
};

}  // namespace rushlight
