#pragma once

#include <cstddef>
#include <span>

#include "format/schema.h"
#include "rushlight/program.h"

namespace rushlight {

/// Checks a file's header, its FlatBuffer and every index in it, and returns the FlatBuffer's root.
/// What depends on a call's sizes is checked by the interpreter, and what only a GPU reads by
/// gpu/validate.h.
Result<const schema::Program*> validate(std::span<const std::byte> file);

Status damaged(std::string_view part);
bool all_below(const flatbuffers::Vector<uint32_t>* indices, size_t limit);
/// For a vector of 8-byte fields. FlatBuffers' verifier checks only where its length lies.
bool is_aligned(const auto* vector) {
  return vector->size() == 0 || reinterpret_cast<uintptr_t>(vector->Data()) % 8 == 0;
}
bool is_writable(const schema::Method& method, uint32_t index);

}  // namespace rushlight
