#include "compiler/backends/plugin/backend.h"

#include "compiler/backends/delegate/partition.h"
#include "compiler/backends/plugin/partition_view.h"
#include "compiler/interchange/network/storage.h"
#include "runtime/delegate/plugins.h"
#include "rushlight/model.h"
#include "support/error.h"

namespace rushlight::plugin {
namespace {

const rushlight_plugin& load_compiler(const CompileOptions& options) {
  const rushlight_plugin& plugin = *value_of(load_plugin(options.backend.c_str()));
  if (plugin.claim == nullptr || plugin.compile == nullptr)
    fail("the plug-in {} cannot compile: it lacks claim or compile", options.backend);
  return plugin;
}

// Why the plug-in declines one of the network's layers, or empty.
std::string refusal(const rushlight_plugin& plugin, const network::Network& network) {
  const PartitionView view(network, false);
  for (const rushlight_layer* layer : std::span(view.get().layers, view.get().layer_count)) {
    if (const char* why = plugin.claim(layer))
      return fmt::format("{} declines {}: {}", plugin.name, layer->op, why);
  }
  return "";
}

// The op is presented as a partition of its own, so that `claim` and `compile` see the same form.
std::string why_unsupported(const rushlight_plugin& plugin, const network::FusedOp& fused) {
  if (std::string reason = why_not_representable(fused); !reason.empty()) return reason;
  return refusal(plugin, network::network_of(fused, {.has_row_major_io = false}));
}

delegate::Payload compile_partition(const rushlight_plugin& plugin,
                                    const network::Network& network) {
  delegate::Payload payload = {plugin.format};
  const auto append = [](void* context, const void* bytes, size_t count) {
    auto& code = *static_cast<std::vector<uint8_t>*>(context);
    const auto* first = static_cast<const uint8_t*>(bytes);
    code.insert(code.end(), first, first + count);
  };
  const rushlight_writer writer = {sizeof(writer), append, &payload.code};
  const PartitionView view(network, true);
  if (const char* why = plugin.compile(&view.get(), &writer)) {
    fail("the plug-in '{}' failed to compile the partition that starts at {}: {}", plugin.name,
         describe(*network.ops.front().source), why);
  }
  return payload;
}

class PluginBackend final : public Backend {
 public:
  std::span<const std::string_view> names() const override {
    static constexpr std::string_view kExample = "path/to/plugin.so";
    return {&kExample, 1};
  }

  bool is_named(std::string_view name) const override {
    return name.find_first_of("/\\") != std::string_view::npos || name.ends_with(".so") ||
           name.ends_with(".dylib") || name.ends_with(".dll");
  }

  void check_options(const CompileOptions& options, bool is_chosen) const override {
    if (is_chosen) with_context("backend", [&] { load_compiler(options); });
  }

  void configure_quantizer(const CompileOptions& /*options*/,
                           QuantizerConfig& settings) const override {
    settings.storage = network::with_int8_layer_outputs;
  }

  LoweredProgram lower(Module module, BackendContext& context) const override {
    const rushlight_plugin& plugin = load_compiler(context.options());
    const delegate::Delegate library = {
        .backend = kPluginBackend,
        .target = plugin.name,
        .why_unsupported =
            [&](const network::FusedOp& fused) { return why_unsupported(plugin, fused); },
        // Joining layers may add transpositions, and reorder the dimensions that were claimed.
        .accepts = [&](const network::Network& all) { return refusal(plugin, all).empty(); },
        .compile = [&](const network::Network& all) { return compile_partition(plugin, all); }};
    delegate::Partitioned parts = delegate::partition(module, library, context);
    if (!context.options().fallback && !parts.fallbacks.empty()) {
      fail(
          "fallback is off, and the plug-in '{}' does not take:{}\nAllow fallback to run these on "
          "the CPU.",
          plugin.name, delegate::list_of_fallbacks(parts.fallbacks));
    }
    return delegate::plan(std::move(parts), library, context);
  }

  void add_load_options(const CompileOptions& options, ModelOptions& model) const override {
    model.plugins.push_back(options.backend.c_str());
  }

  bool chooses_quantized_tensors() const override { return true; }
};

}  // namespace

const Backend& backend() {
  static constexpr PluginBackend kBackend;
  return kBackend;
}

}  // namespace rushlight::plugin
