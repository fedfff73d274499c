// Reads FlatBuffers that someone else wrote. Even after verifying, any field may be absent.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include <flatbuffers/flatbuffers.h>

#include "rushlight/shared.h"
#include "support/error.h"

namespace rushlight {

[[noreturn]] inline void fail_damaged(std::string_view problem) {
  fail("the file is damaged: {}; copy or export it again", problem);
}

template <class T>
const T& need(const T* field, std::string_view what) {
  if (field == nullptr) fail_damaged(fmt::format("{} is missing", what));
  return *field;
}

template <class T>
size_t length_of(const flatbuffers::Vector<T>* list) {
  return list != nullptr ? list->size() : 0;
}

template <class T>
auto item_at(const flatbuffers::Vector<T>* list, int64_t index, std::string_view what) {
  if (index < 0 || static_cast<size_t>(index) >= length_of(list))
    fail_damaged(fmt::format("expected {} below {}, found {}", what, length_of(list), index));
  return list->Get(static_cast<uint32_t>(index));
}

/// The verifier does not check that wide numbers are aligned, so they are copied as bytes.
template <class To, class T>
std::vector<To> numbers_in(const flatbuffers::Vector<T>* list) {
  std::vector<T> items(length_of(list));
  if (!items.empty()) std::memcpy(items.data(), list->Data(), items.size() * sizeof(T));
  return {items.begin(), items.end()};
}

template <class T>
std::vector<const T*> tables_in(const flatbuffers::Vector<flatbuffers::Offset<T>>* list) {
  return list != nullptr ? std::vector<const T*>(list->begin(), list->end())
                         : std::vector<const T*>();
}

inline std::string string_in(const flatbuffers::String* text) {
  return text != nullptr ? text->str() : std::string();
}

/// `bytes` must be aligned to 8.
template <class Root>
const Root& verified_root(const SharedBytes& bytes, std::string_view what) {
  constexpr unsigned kMaxDepth = 16;
  const size_t size = std::min<size_t>(bytes.bytes.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1);
  const auto* start = reinterpret_cast<const uint8_t*>(bytes.bytes.data());
  flatbuffers::Verifier verifier(start, size, kMaxDepth, static_cast<uint32_t>(size));
  if (size < 8 || !verifier.VerifyBuffer<Root>(nullptr))
    fail_damaged(fmt::format("{} is cut off or is not valid", what));
  return *flatbuffers::GetRoot<Root>(start);
}

}  // namespace rushlight
