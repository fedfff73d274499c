#include "compiler/backends/npu/backend.h"

#include <algorithm>

#include "compiler/backends/delegate/partition.h"
#include "compiler/backends/npu/legalize.h"
#include "compiler/backends/npu/vendor.h"
#include "compiler/interchange/tflite/tflite.h"
#include "compiler/ops/quantization.h"
#include "compiler/passes/match.h"
#include "format/external.h"
#include "support/error.h"

namespace rushlight::npu {
namespace {

// Its inputs are int8, so it has no guards.
ExportFormat::Writer prepare_tflite(Module module, const BackendContext& context) {
  const Target& target = find_target(context.options().npu.target);
  return [quantized = std::move(module), &target, passes = context.passes()](AtomicFile& file) {
    const WholeModel whole(quantized, target, passes);
    const std::vector<uint8_t> bytes = tflite::serialize(whole.network, whole.names);
    file.write(std::as_bytes(std::span(bytes)));
  };
}

class NpuBackend final : public Backend {
 public:
  std::span<const std::string_view> names() const override { return {&kNpuBackend, 1}; }

  void check_options(const CompileOptions& options, bool is_chosen) const override {
    find_target(options.npu.target);
    if (!is_chosen && !options.npu.target.empty())
      fail("target: expected backend 'npu', found '{}'", options.backend);
  }

  void configure_passes(const CompileOptions& options, PassOptions& passes) const override {
    passes.folds_constants = options.npu.removes_known_outputs;
  }

  void check_module(const Module& module, const QuantizerConfig& settings) const override {
    const bool arrives_quantized = std::ranges::any_of(module.methods, [](const Method& method) {
      return std::ranges::any_of(all_nodes(*method.graph),
                                 [](const Node& node) { return node.is(kDequantize); });
    });
    if (settings.scheme == Scheme::kInt8 || (arrives_quantized && settings.scheme == Scheme::kNone))
      return;
    fail("quantize: an NPU computes in int8, so expected 'int8' and calibration data, found '{}'",
         name_of(settings.scheme));
  }

  GraphPtr prepare(GraphPtr graph, const PassOptions& passes) const override {
    return npu::prepare(std::move(graph), passes);
  }

  void configure_quantizer(const CompileOptions& options,
                           QuantizerConfig& settings) const override {
    adapt_to_target(find_target(options.npu.target), settings);
  }

  void configure_verification(CompileOptions& options) const override {
    options.npu.runs_vendor_compiler = false;
    options.npu.simulates = true;
  }

  LoweredProgram lower(Module module, BackendContext& context) const override {
    const CompileOptions& options = context.options();
    const Target& target = find_target(options.npu.target);
    const PassOptions passes = context.passes();
    for (size_t i = 0; i < module.methods.size() && !options.fallback; ++i)
      with_context("fallback is off", [&] { WholeModel({{module.methods[i]}}, target, passes); });
    VendorCompiler compiler(target, options.npu);
    const delegate::Delegate npu = {
        .backend = kNpuBackend,
        .target = target.name,
        .why_unsupported = int8_support_check(target),
        .compile = [&](const network::Network& network) { return compiler.compile(network); }};
    delegate::Partitioned parts = delegate::partition(module, npu, context);
    if (!compiler.note().empty()) context.warn(compiler.note());
    if (options.npu.adds_trace)
      parts.simulated.methods.push_back(WholeModel(module, target, passes).trace());
    return delegate::plan(std::move(parts), npu, context);
  }

  const ExportFormat* export_format() const override {
    static constexpr ExportFormat kTflite = {FileFormat::kTflite,
                                             "'npu' for a .tflite, with int8 quantization", nullptr,
                                             prepare_tflite};
    return &kTflite;
  }

  bool is_int8_only() const override { return true; }
};

}  // namespace

const Backend& backend() {
  static constexpr NpuBackend kBackend;
  return kBackend;
}

}  // namespace rushlight::npu
