#pragma once

#include <optional>

namespace rushlight::os {

/// The tightest CPU quota on this process's cgroups and their ancestors, version 1 or 2, in cores
/// rounded up. `root` is put before /proc and /sys, and is empty except in tests. It allocates
/// nothing.
std::optional<int> cgroup_core_limit(const char* root);

}  // namespace rushlight::os
