// The generated schema, and its types as the rest of the code sees them.
#pragma once

#include <span>
#include <string_view>

#include "format/expression.h"
#include "format/rush_generated.h"

namespace rushlight {

inline std::string_view text_of(const flatbuffers::String* text) {
  return {text->c_str(), text->size()};
}

inline std::string_view text_or_empty(const flatbuffers::String* text) {
  return text != nullptr ? text_of(text) : "";
}

template <class T>
std::span<const T> span_of(const flatbuffers::Vector<T>* numbers) {
  return {numbers->data(), numbers->size()};
}

template <class T>
std::span<const T> span_of(const flatbuffers::Vector<const T*>* structs) {
  return {reinterpret_cast<const T*>(structs->Data()), structs->size()};
}

inline ExpressionView terms_of(const flatbuffers::Vector<const schema::Term*>* terms) {
  static_assert(sizeof(Term) == sizeof(schema::Term) && alignof(Term) <= alignof(schema::Term));
  return {reinterpret_cast<const Term*>(terms->Data()), terms->size()};
}

/// Whether the kernel is a shader, and so is in no kernel library.
inline bool is_on_device(const schema::Program& program, const schema::Kernel& kernel) {
  return program.device() != nullptr &&
         text_of(program.device()->backend()) == text_of(kernel.backend());
}

}  // namespace rushlight
