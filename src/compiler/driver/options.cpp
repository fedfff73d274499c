#include "compiler/driver/options.h"

#include "compiler/quantize/scheme.h"
#include "support/error.h"
#include "support/lists.h"

namespace rushlight {

std::vector<OptionGroup> option_table(CompileOptions& options) {
  QuantizationOptions& quantization = options.quantization;
  NpuOptions& npu = options.npu;
  // clang-format off
  return {{"Compiling", {
    {"backend", "--backend", "NAME", &options.backend,
     "cpu (the default), vulkan, webgpu, npu or reference; webgpu,cpu for a file with both"},
    {"gpu_storage", "--gpu-storage", "KIND", &options.gpu_storage,
     "How a GPU holds tensors: auto (the default), buffer or texture", {"auto", "buffer", "texture"}},
    {"offload_all", "--offload-all", "", &options.offloads_all,
     "Put all that a GPU can run there, whatever the estimates say"},
    {"fallback", "--no-fallback", "", &options.fallback,
     "Put every step on the backend, however small, or fail"},
    {"optimize", "--no-optimize", "", &options.optimize, "Fold and fuse nothing"},
    {"share_state", "--share-state", "", &options.share_state,
     "Give methods one copy of buffers with the same name"},
    {"attachments", "", "", &options.attachments, "Bytes to store in the file, by name"},
    {"data", "--data", "FILE.ptd", &options.data_files, "A .pte's weights. Default: the .ptd beside it"},
    {"verify_ir", "--verify-ir", "", &options.verifies_ir, "Check the graph after each pass"},
  }}, {"Quantization", {
    {.keyword = "quantize", .flag = "-q,--quantize", .value_name = "SCHEME",
     .field = &quantization.scheme, .help = comma_list(scheme_names()), .choices = scheme_names(),
     .defaults_to_none = true},
    {"calibration", "--calibration", "DATA", &quantization.calibration,
     "Real inputs, which int8 needs: a .npz or a folder of .npy"},
    {.keyword = "precision", .flag = "--precision", .value_name = "TYPE",
     .field = &quantization.precision, .help = "fp16 or bf16, for weights that stay floats",
     .choices = precision_names(), .defaults_to_none = true},
    {"group_size", "--group-size", "N", &quantization.group_size,
     "4-bit weights for each scale. Default: 32"},
    {"per_channel", "--per-tensor", "", &quantization.per_channel,
     "Give an int8 weight one scale, not one for each channel"},
    {"observer", "--observer", "NAME", &quantization.observer,
     "How calibration picks a range: histogram (the default) or minmax", {"histogram", "minmax"}},
    {"overrides", "--overrides,--override", "FILTER=SCHEME", &quantization.overrides,
     "A scheme, a precision or none, by module, type:CLASS or op:NAME"},
    {"min_snr", "--min-snr", "DB", &quantization.min_snr,
     "Keep the fewest layers precise that give each output this many decibels"},
    {"report", "--no-report", "", &quantization.report,
     "Do not run the model to measure what quantizing cost"},
  }}, {"NPU", {
    {.keyword = "target", .flag = "--target", .value_name = "NPU", .field = &npu.target,
     .help = "imxrt700 (the default), ethos-u55-128 or ethos-u65-256", .defaults_to_none = true},
    {"vendor_compiler", "--no-vendor-compiler", "", &npu.runs_vendor_compiler,
     "Leave each NPU payload as a TFLite model"},
    {"vendor_timeout", "--vendor-timeout", "S", &npu.timeout,
     "Seconds for the vendor's compiler on each partition. Default: 600"},
    {"simulation", "--no-simulation", "", &npu.simulates, "Leave out the plan that needs no NPU"},
    {.keyword = "keep_known_outputs", .flag = "--keep-known-outputs", .value_name = "",
     .field = &npu.removes_known_outputs,
     .help = "Do not replace nodes whose outputs are known by data", .is_negated = true},
    {"npu_trace", "--npu-trace", "", &npu.adds_trace,
     "Add a method that returns every tensor of the .tflite"},
  }}};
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
  for (const auto& [heading, rows] : option_table(options)) {
    for (const Option& row : rows) {
      if (row.choices.empty()) continue;
      const std::string objection = row.objection_to(*std::get<std::string*>(row.field));
      if (!objection.empty()) fail("{}: {}", row.keyword, objection);
    }
  }
}

}  // namespace rushlight
