#include "compiler/driver/options.h"

#include "compiler/quantize/scheme.h"
#include "support/error.h"
#include "support/lists.h"

namespace rushlight {

std::vector<Option> option_table(CompileOptions& options) {
  QuantizationOptions& quantization = options.quantization;
  NpuOptions& npu = options.npu;
  // clang-format off
  return {
      {"Compiling", "backend", "--backend", "NAME", &options.backend,
       "cpu (the default), vulkan, webgpu, npu, reference or a plug-in's path; "
       "webgpu,cpu for a file with both"},
      {"Compiling", "gpu_storage", "--gpu-storage", "KIND", &options.gpu_storage,
       "How a GPU holds tensors: auto (the default), buffer or texture",
       {"auto", "buffer", "texture"}},
      {"Compiling", "offload_all", "--offload-all", "", &options.offloads_all,
       "Put all that a GPU can run there, whatever the estimates say"},
      {"Compiling", "fallback", "--no-fallback", "", &options.fallback,
       "Put every step on the backend, however small, or fail"},
      {"Compiling", "optimize", "--no-optimize", "", &options.optimize, "Fold and fuse nothing"},
      {"Compiling", "share_state", "--share-state", "", &options.share_state,
       "Give methods one copy of buffers with the same name"},
      {"Compiling", "attachments", "", "", &options.attachments,
       "Bytes to store in the file, by name"},
      {"Compiling", "data", "--data", "FILE.ptd", &options.data_files,
       "A .pte's weights. Default: the .ptd beside it"},
      {"Compiling", "verify_ir", "--verify-ir", "", &options.verifies_ir,
       "Check the graph after each pass"},
      {"Quantization", "quantize", "-q,--quantize", "SCHEME", &quantization.scheme,
       comma_list(scheme_names()), scheme_names(), Option::kNoneByDefault},
      {"Quantization", "calibration", "--calibration", "DATA", &quantization.calibration,
       "Real inputs, which int8 needs: a .npz or a folder of .npy"},
      {"Quantization", "validation", "--validation", "DATA", &quantization.validation,
       "Other inputs, to judge the outputs on. Default: the calibration data"},
      {"Quantization", "precision", "--precision", "TYPE", &quantization.precision,
       "fp16 or bf16, for weights that stay floats", precision_names(), Option::kNoneByDefault},
      {"Quantization", "group_size", "--group-size", "N", &quantization.group_size,
       "4-bit weights for each scale. Default: 32"},
      {"Quantization", "per_channel", "--per-tensor", "", &quantization.per_channel,
       "Give an int8 weight one scale, not one for each channel"},
      {"Quantization", "observer", "--observer", "NAME", &quantization.observer,
       "How calibration picks a range: histogram (the default) or minmax", {"histogram", "minmax"}},
      {"Quantization", "overrides", "--overrides,--override", "FILTER=SCHEME",
       &quantization.overrides, "A scheme, a precision or none, by module, type:CLASS or op:NAME"},
      {"Quantization", "min_snr", "--min-snr", "DB", &quantization.min_snr,
       "Keep the fewest layers precise that give each output this many decibels. "
       "Default: 15. With 0, none is kept"},
      {"Quantization", "max_kl", "--max-kl", "NATS", &quantization.max_kl,
       "Judge the outputs as logits, by this KL divergence, in place of an SNR"},
      {"Quantization", "report", "--no-report", "", &quantization.report,
       "Do not measure what quantizing each layer cost"},
      {"NPU", "target", "--target", "NPU", &npu.target,
       "imxrt700 (the default), ethos-u55-128 or ethos-u65-256", {}, Option::kNoneByDefault},
      {"NPU", "vendor_compiler", "--no-vendor-compiler", "", &npu.runs_vendor_compiler,
       "Leave each NPU payload as a TFLite model"},
      {"NPU", "vendor_timeout", "--vendor-timeout", "S", &npu.timeout,
       "Seconds for the vendor's compiler on each partition. Default: 600"},
      {"NPU", "simulation", "--no-simulation", "", &npu.simulates,
       "Leave out the plan that needs no NPU or plug-in"},
      {"NPU", "keep_known_outputs", "--keep-known-outputs", "", &npu.removes_known_outputs,
       "Do not replace nodes whose outputs are known by data", {}, Option::kNegated},
      {"NPU", "npu_trace", "--npu-trace", "", &npu.adds_trace,
       "Add a method that returns every tensor of the .tflite"},
  };
  // clang-format on
}

std::string Option::objection_to(std::string_view text) const {
  if (choices.empty() || std::ranges::count(choices, text) > 0) return "";
  const auto in_quotes = [](std::string_view name) { return fmt::format("'{}'", name); };
  return fmt::format("expected {} or '{}', found '{}'",
                     comma_list(std::span(choices).first(choices.size() - 1), in_quotes),
                     choices.back(), text);
}

void check_choices(CompileOptions options) {
  for (const Option& row : option_table(options)) {
    if (row.choices.empty()) continue;
    const std::string objection = row.objection_to(*std::get<std::string*>(row.field));
    if (!objection.empty()) fail("{}: {}", row.keyword, objection);
  }
}

}  // namespace rushlight
