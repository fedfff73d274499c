// The ways in which a layer can be stored and run.
#pragma once

#include <cstdint>
#include <string_view>

#include "rushlight/quantization.h"

namespace rushlight {

class Graph;
class Ranges;
struct Node;
struct Layer;
struct Module;
struct Int8Activations;

enum class Scheme : uint8_t {
  kNone,
  kFloat16,
  kBFloat16,
  kInt8,
  kInt8Dynamic,
  kInt8Weights,
  kInt4,
  kInt4Weights,
};

std::string_view name_of(Scheme scheme);
std::vector<std::string_view> precision_names();
std::vector<std::string_view> scheme_names();

constexpr bool is_half(Scheme scheme) {
  return scheme == Scheme::kFloat16 || scheme == Scheme::kBFloat16;
}
constexpr bool is_integer(Scheme scheme) { return scheme >= Scheme::kInt8; }
constexpr bool is_4_bit(Scheme scheme) {
  return scheme == Scheme::kInt4 || scheme == Scheme::kInt4Weights;
}
constexpr bool is_dynamic(Scheme scheme) {
  return scheme == Scheme::kInt8Dynamic || scheme == Scheme::kInt4;
}
/// For a 4-bit scheme, the one that treats activations alike.
constexpr Scheme in_8_bits(Scheme scheme) {
  return is_dynamic(scheme) ? Scheme::kInt8Dynamic : Scheme::kInt8Weights;
}

/// Compiles a module that has been through the early passes to a .rush for this CPU.
using TrialCompiler = SharedBytes (*)(Module module, bool verifies_ir);

/// The quantization options, parsed and validated.
struct QuantizerConfig {
  /// Throws Error, naming the option that is wrong.
  explicit QuantizerConfig(const QuantizationOptions& options);

  /// Whether anything at all is asked for.
  bool is_active() const {
    return scheme != Scheme::kNone || precision != Scheme::kNone || !overrides.empty();
  }

  /// Under `auto`, `scheme` is the 8-bit one that the data allows, from which the search starts.
  bool is_automatic;
  Scheme scheme;
  Scheme precision;
  int64_t group_size;
  bool per_channel;
  bool clips_outliers;
  std::vector<std::pair<std::string, Scheme>> overrides;
  /// Whether outputs are judged by their KL divergence.
  bool judges_logits;
  /// The least `quality_of` each output, unless no layer is to be held back.
  std::optional<double> floor;

  // The driver sets these three before quantizing.
  /// The estimate of the CPU kernel for a node, or 0 if it has none.
  double (*cycles_of)(const Node& node) = nullptr;
  TrialCompiler compile_trial = nullptr;
  bool verifies_ir = false;

  // The remaining fields adapt the quantizer to other runtimes.
  /// If set, chooses which activations are int8 in place of the default rule in quantize/storage.h.
  std::function<Int8Activations(const Graph&, const std::vector<Layer>&, const QuantizerConfig&,
                                const Ranges*)>
      storage;
  bool per_channel_linears = true;
  /// Whether 4-bit groups must have positive bfloat16 scales.
  bool has_bfloat16_scales = false;
  float smallest_activation_scale = 0;
};

}  // namespace rushlight
