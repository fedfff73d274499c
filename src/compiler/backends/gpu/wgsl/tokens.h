// The words, numbers and signs of the shader language.
#pragma once

#include <string_view>

namespace rushlight::gpu::wgsl {

/// The source is ours, so a fault in it is a std::logic_error.
class Tokens {
 public:
  /// `source` has no comments.
  explicit Tokens(std::string_view source) : rest_(source) { take(); }

  /// Empty at the end.
  std::string_view peek() const { return next_; }
  std::string_view take();
  /// Takes the next token if it is this one.
  bool accept(std::string_view token);
  void expect(std::string_view token);
  [[noreturn]] void reject(std::string_view problem) const;

 private:
  std::string_view next_;
  std::string_view rest_;
};

}  // namespace rushlight::gpu::wgsl
