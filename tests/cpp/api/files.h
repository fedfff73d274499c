#pragma once

#include <string>
#include <string_view>

#include "rushlight/model.h"

namespace rushlight::testing {

/// tests/data/format-1/make_files.py says what each holds.
inline std::string stored_file(std::string_view name) {
  return std::string(RUSHLIGHT_TEST_DATA "/format-1/").append(name).append(".rush");
}

/// LeakSanitizer takes the globals of an unloaded driver for leaks.
inline void keep_drivers_loaded() {
  [[maybe_unused]] static const auto* const volatile kKept =
      new Result<Model>(Model::open(stored_file("vulkan").c_str(), {.device = "0"}));
}

}  // namespace rushlight::testing
