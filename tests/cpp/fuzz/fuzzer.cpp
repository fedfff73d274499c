// libFuzzer's entry. The environment's RUSHLIGHT_FUZZ names the target.
#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "fuzz/targets.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer names it.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using rushlight::fuzz::Target;
  static const auto target = std::ranges::find(
      rushlight::fuzz::targets(), std::string_view(std::getenv("RUSHLIGHT_FUZZ")), &Target::name);
  target->run({reinterpret_cast<const char*>(data), size});
  return 0;
}
