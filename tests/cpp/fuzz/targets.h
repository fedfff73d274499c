// Each parser, as a function of any bytes at all. It returns if they are used or refused, and ends
// the process if a refusal is not a message about the file.
#pragma once

#include <span>
#include <string_view>

namespace rushlight::fuzz {

struct Target {
  std::string_view name;
  void (*run)(std::string_view bytes);
  bool is_text = false;  ///< For the most part.
};

std::span<const Target> targets();

/// Loads a `.rush`, whose header is first made to fit, and calls its methods. Returns whether it
/// loaded.
bool run_program(std::string_view file);

}  // namespace rushlight::fuzz
