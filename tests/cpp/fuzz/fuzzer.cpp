// libFuzzer's entries. The environment's RUSHLIGHT_FUZZ names the target.
#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "fuzz/mutate_text.h"
#include "fuzz/targets.h"

namespace {

const rushlight::fuzz::Target& chosen_target() {
  static const auto target =
      std::ranges::find(rushlight::fuzz::targets(), std::string_view(std::getenv("RUSHLIGHT_FUZZ")),
                        &rushlight::fuzz::Target::name);
  return *target;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): libFuzzer names these.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  chosen_target().run({reinterpret_cast<const char*>(data), size});
  return 0;
}

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  if (!chosen_target().is_text || seed % 4 == 0) return LLVMFuzzerMutate(data, size, most);
  std::string text(reinterpret_cast<const char*>(data), size);
  rushlight::fuzz::mutate_text(text, seed);
  return text.copy(reinterpret_cast<char*>(data), most);
}
// NOLINTEND(readability-identifier-naming)
