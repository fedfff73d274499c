#include "runtime/delegate/delegates.h"

#include "format/external.h"

namespace rushlight {

Kernel stand_in(const KernelLibrary& /*library*/, std::string_view name) {
  return {name, {}, [](const Call& call) {
            return Status(ErrorCode::kUnsupported, "the model was loaded without '",
                          call.kernel->name, "'");
          }};
}

Status Delegates::open(NpuDriver* npu, std::span<const char* const> plugins, int threads) {
  npu_ = npu;
  return plugins_.load(plugins, threads);
}

KernelLibrary Delegates::stand_ins(std::string_view backend) {
  const auto find = [](const KernelLibrary& library, std::string_view name) {
    auto& self = *static_cast<Delegates*>(const_cast<void*>(library.context));
    self.missing_backend_ = library.backend;
    self.missing_name_ = name;
    return stand_in(library, name);
  };
  return {.backend = backend, .find = find, .context = this};
}

std::array<KernelLibrary, 3> Delegates::libraries() {
  KernelLibrary plugins = npu_kernels(plugins_);
  plugins.backend = kPluginBackend;
  return {npu_ != nullptr ? npu_kernels(*npu_) : stand_ins(kNpuBackend), plugins,
          stand_ins(kPluginBackend)};
}

Status Delegates::check_drivers(bool has_cpu_plan) const {
  if (missing_backend_.empty()) return {};
  const bool is_npu = missing_backend_ == kNpuBackend;
  const auto [target, format] = PartitionKernel(missing_name_);
  Status status(ErrorCode::kUnsupported, is_npu ? "the NPU (" : "the plug-in (", target,
                has_cpu_plan ? ") is simulated, as "
                             : ") is needed, as the file was compiled without a simulation, but ");
  if (is_npu) {
    status.append("no driver for it is in use");
  } else if (const rushlight_plugin* plugin = plugins_.find(target)) {
    status = Status(status.code(), status.message(), "its library runs payloads of format '",
                    plugin->format, "', and the file's are '", format, "'; compile it again");
  } else {
    status.append("its library is not in use; name it with --plugin, or in `plugins` at load");
  }
  return status;
}

}  // namespace rushlight
