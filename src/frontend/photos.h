// Photos as a method's input.
#pragma once

#include <span>
#include <string>

#include "rushlight/program.h"
#include "rushlight/shared.h"

namespace rushlight {

/// Also one in a format that is then refused by name.
bool is_photo(const SharedBytes& file);

/// For a model that records no preprocessing: says what to give for `input` in the photo's place.
[[noreturn]] void refuse_photo(std::string_view place, const InputInfo& input);

/// A batch of photos, after the preprocessing that `program` records. It may be null, for a source
/// that is yet to be compiled.
SharedTensor read_photos(const Program* program, const InputInfo& input,
                         std::span<const std::string> paths);

}  // namespace rushlight
