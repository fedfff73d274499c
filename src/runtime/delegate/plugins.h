// The libraries that implement rushlight/plugin.h.
#pragma once

#include <vector>

#include "rushlight/npu.h"
#include "rushlight/plugin.h"

namespace rushlight {

/// Loads the library, and checks that it is a plug-in of our version. It is never unloaded, since
/// the runtimes behind plug-ins leave threads running.
Result<const rushlight_plugin*> load_plugin(const char* path);

/// One model's plug-ins, as the driver of its partitions.
class Plugins final : public NpuDriver {
 public:
  Plugins() = default;
  Plugins(const Plugins&) = delete;
  Plugins& operator=(const Plugins&) = delete;
  /// The payloads must still be in place.
  ~Plugins();

  Status load(std::span<const char* const> paths, int threads);
  /// Null if there is none of that name.
  const rushlight_plugin* find(std::string_view name) const;

  bool accepts(std::string_view target, std::string_view format) const override;
  Status run(const NpuJob& job) override;

 private:
  struct Instance {
    const rushlight_plugin* plugin;
    std::span<const std::byte> payload;
    void* state;
  };

  std::vector<const rushlight_plugin*> plugins_;
  std::vector<Instance> instances_;
  int threads_ = 1;
};

}  // namespace rushlight
