// Puts together the shader of one step, in no particular shading language.
#pragma once

#include <fmt/core.h>

#include "compiler/lower/lowered.h"

namespace rushlight::gpu {

/// Which of these a shader calls for its memory `i`, and a printer must therefore define:
///
///   uint m<i>_word(int at)     void m<i>_set_word(int at, uint value)
///   uvec4 m<i>_quad(int at)    void m<i>_set_quad(int at, uvec4 value)     `at` counts quads
struct MemoryUse {
  bool reads_words = false;
  bool reads_quads = false;
  bool writes_words = false;
  bool writes_quads = false;

  bool reads() const { return reads_words || reads_quads; }
  bool writes() const { return writes_words || writes_quads; }
};

struct ShaderSource {
  /// It defines `void run(int group, int lane)`, and holds nothing that a user wrote.
  std::string text;
  std::vector<MemoryUse> memories;
  size_t parameter_count = 0;
};

class ShaderBuilder {
 public:
  /// Fills in the step's dispatch.
  ShaderBuilder(const LoweredMethod& method, const Step& step) : method_(method), step_(step) {}

  const Step& step() const { return step_; }
  const Buffer& buffer_of(const Placement& tensor) const { return method_.buffers[tensor.buffer]; }

  /// Adds definitions. Those that `run` does not need cost nothing.
  template <class... Args>
  void add(fmt::format_string<Args...> format, Args&&... args) {
    source_.append(fmt::format(format, std::forward<Args>(args)...)).push_back('\n');
  }
  /// Adds an `int` of that name. It is a constant if the value is.
  void define(std::string_view name, const SymInt& value);
  void define_flag(std::string_view name, bool value) { add("const bool {} = {};", name, value); }

  // These give an expression.

  /// A literal, or a parameter if the value varies.
  std::string integer(const SymInt& value);
  /// A parameter unless it is 0, so that steps which differ only in it have one shader.
  std::string offset(const SymInt& value);
  /// The bits, as a uvec2, of an expression with no inputs. The host works it out.
  std::string uniform(Expression terms, const Shape& sizes);

  /// The prefix of the functions in MemoryUse. Operands in one memory have one binding.
  std::string memory(const Placement& tensor);

  ShaderSource finish(std::string_view kernel, Geometry geometry, const Extent<SymInt>& extent,
                      const SymInt& rounds = 1);

 private:
  std::string parameter(const SymInt& value);

  const LoweredMethod& method_;
  const Step& step_;
  std::string source_;
  Shape integers_;
};

}  // namespace rushlight::gpu
