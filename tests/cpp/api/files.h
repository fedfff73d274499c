#pragma once

#include <string>
#include <string_view>

namespace rushlight::testing {

/// tests/data/format-1/make_files.py says what each holds.
inline std::string stored_file(std::string_view name) {
  return std::string(RUSHLIGHT_TEST_DATA "/format-1/").append(name).append(".rush");
}

}  // namespace rushlight::testing
