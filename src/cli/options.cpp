#include "cli/options.h"

#include "rushlight/host.h"

namespace rushlight::cli {
namespace {

std::vector<CLI::Option*> add_quantization_options(CLI::App& command, CompileFlags& flags) {
  QuantizationOptions& options = flags.options.quantization;
  return {
      command
          .add_option("-q,--quantize", options.scheme,
                      "int8, int8-dynamic, int8-weights, int4 or int4-weights")
          ->option_text("SCHEME")
          ->check(CLI::IsMember(
              {"none", "int8", "int8-dynamic", "int8-weights", "int4", "int4-weights"})),
      command
          .add_option("--calibration", flags.calibration,
                      "Real inputs, which int8 needs: a .npz or a folder of .npy. METHOD=DATA "
                      "names its method")
          ->option_text("DATA")
          ->allow_extra_args(false),
      command
          .add_option("--precision", options.precision,
                      "fp16 or bf16, for weights that stay floats")
          ->option_text("TYPE")
          ->check(CLI::IsMember({"fp32", "fp16", "bf16"})),
      command
          .add_option("--group-size", options.group_size,
                      "4-bit weights for each scale. Default: 32")
          ->option_text("N"),
      command.add_flag_callback(
          "--per-tensor", [&options] { options.per_channel = false; },
          "One scale for an int8 weight, not one for each channel"),
      command.add_option("--observer", options.observer, "histogram (the default) or minmax")
          ->option_text("NAME")
          ->check(CLI::IsMember({"histogram", "minmax"})),
      command
          .add_option(
              "--overrides,--override", flags.overrides,
              "A scheme or none, by module, type:CLASS or op:NAME. Separate several by commas")
          ->option_text("FILTER=SCHEME")
          ->delimiter(',')
          ->allow_extra_args(false),
      command
          .add_option("--min-snr", options.min_snr,
                      "Keep the fewest layers precise that give each output this")
          ->option_text("DB"),
  };
}

std::vector<CLI::Option*> add_npu_options(CLI::App& command, NpuOptions& options) {
  const auto add_switch = [&](const char* name, bool& value, const char* help) {
    return command.add_flag_callback(name, [&value] { value = false; }, help);
  };
  return {
      command
          .add_option("--target", options.target,
                      "imxrt700 (the default), ethos-u55-128 or ethos-u65-256")
          ->option_text("NPU"),
      add_switch("--no-vendor-compiler", options.runs_vendor_compiler,
                 "Leave each payload as a TFLite model"),
      command
          .add_option("--vendor-timeout", options.timeout,
                      "Seconds for the vendor's compiler on each partition. Default: 600")
          ->option_text("S")
          ->check(CLI::PositiveNumber),
      add_switch("--no-simulation", options.simulates, "Leave out the plan that needs no NPU"),
      add_switch("--keep-known-outputs", options.removes_known_outputs,
                 "Do not replace nodes whose outputs are known by data"),
      command.add_flag("--npu-trace", options.adds_trace,
                       "Add a method that returns every tensor of the .tflite"),
  };
}

}  // namespace

std::vector<CLI::Option*> add_compile_options(CLI::App& command, CompileFlags& flags) {
  CompileOptions& options = flags.options;
  std::vector<CLI::Option*> added = {
      command
          .add_option("--backend", options.backend,
                      "cpu (the default), vulkan, webgpu, npu or reference; webgpu,cpu for a file "
                      "with both")
          ->option_text("NAME")
          ->check(CLI::IsMember(
              {"cpu", "vulkan", "webgpu", "npu", "reference", "vulkan,cpu", "webgpu,cpu"})),
      command
          .add_option("--gpu-storage", options.gpu_storage, "auto (the default), buffer or texture")
          ->option_text("KIND")
          ->check(CLI::IsMember({"auto", "buffer", "texture"})),
      command.add_flag_callback(
          "--no-fallback", [&options] { options.fallback = false; },
          "Put every step on the backend, however small, or fail"),
      command.add_flag_callback(
          "--no-optimize", [&options] { options.optimize = false; }, "Fold and fuse nothing"),
      command.add_flag("--share-state", options.share_state,
                       "Give methods one copy of buffers with the same name"),
      command
          .add_option("--data", options.data_files, "A .pte's weights. Default: the .ptd beside it")
          ->option_text("FILE.ptd")
          ->allow_extra_args(false),
      command.add_option("--dump-ir", flags.dump_ir, "Write the graph after each pass")
          ->option_text("DIR"),
      command.add_flag("--timings", flags.timings, "Print each pass's time"),
  };
  for (CLI::Option* option : add_quantization_options(command, flags)) {
    added.push_back(option->group("Quantization"));
  }
  for (CLI::Option* option : add_npu_options(command, options.npu)) {
    added.push_back(option->group("NPU"));
  }
  return added;
}

void add_machine_options(CLI::App& command, ModelRequest& request) {
  command.add_option("-t,--threads", request.threads, "Default: all that may be used")
      ->option_text("N")
      ->check(CLI::Range(1, ThreadPool::kMaxThreads));
  command
      .add_option("--isa", request.isa,
                  "An instruction set, such as avx2 or portable. Default: the fastest")
      ->option_text("NAME");
  command
      .add_option("--device", request.device,
                  "A GPU's number, or part of its name, from `rushlight devices`; or cpu")
      ->option_text("GPU");
  command.add_flag_callback(
      "--no-verify", [&request] { request.verify = false; },
      "Do not compare the weights with their checksums");
}

void add_call_options(CLI::App& command, CallRequest& request) {
  command.add_option("-m,--method", request.method, "Default: forward, or the only method")
      ->option_text("NAME");
  command
      .add_option("-i,--input", request.inputs,
                  "A .npy for each input, or one .npz with keys by name or position")
      ->option_text("FILE...");
  command
      .add_option("--seed", request.model.seed, "Fixes the random operators. Default: a new one")
      ->option_text("N");
  add_machine_options(command, request.model);
  command.add_option("FILE", request.model.path, "A .rush, or a .pt2 or .pte to compile in memory")
      ->required();
  for (CLI::Option* option : add_compile_options(command, request.model.compile_flags)) {
    option->group("For a .pt2 or .pte")->each([&request, option](const std::string&) {
      request.model.compile_flag = option->get_name();
    });
  }
}

}  // namespace rushlight::cli
