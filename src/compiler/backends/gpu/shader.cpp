#include "compiler/backends/gpu/shader.h"

#include <algorithm>
#include <charconv>

#include "compiler/backends/gpu/definitions.h"
#include "support/error.h"
#include "support/lists.h"

namespace rushlight::gpu {
namespace {

// Stands in the source, before a position in `integers_`, until it is known which are needed.
constexpr char kParameterMark = '$';

}  // namespace

void ShaderBuilder::define(std::string_view name, const SymInt& value) {
  const std::string text = integer(value);
  add("{}int {} = {};", text[0] == kParameterMark ? "" : "const ", name, text);
}

std::string ShaderBuilder::parameter(const SymInt& value) {
  return fmt::format("{}{}", kParameterMark, position_in(integers_, value));
}

std::string ShaderBuilder::integer(const SymInt& value) {
  // The runtime refuses a parameter that is too large, if the call gets that far.
  if (!value.is_constant() || value.value() > INT32_MAX || value.value() < -INT32_MAX)
    return parameter(value);
  return value.value() < 0 ? fmt::format("({})", value.value()) : std::to_string(value.value());
}

std::string ShaderBuilder::offset(const SymInt& value) {
  return value == 0 ? "0" : parameter(value);
}

std::string ShaderBuilder::uniform(Expression terms, const Shape& sizes) {
  Dispatch& dispatch = *step_.dispatch;
  dispatch.sizes = sizes;
  dispatch.uniforms.push_back(std::move(terms));
  return fmt::format("uniform_bits({})", dispatch.uniforms.size() - 1);
}

std::string ShaderBuilder::memory(const Placement& tensor) {
  std::vector<int>& buffers = step_.dispatch->buffers;
  const Buffer& wanted = buffer_of(tensor);
  const auto same = std::ranges::find_if(buffers, [&](int i) {
    const Buffer& other = method_.buffers[i];
    return wanted.space != Buffer::Space::kArena && other.space == wanted.space &&
           other.block == wanted.block;
  });
  return fmt::format("m{}", position_in(buffers, same != buffers.end() ? *same : tensor.buffer));
}

ShaderSource ShaderBuilder::finish(std::string_view kernel, Geometry geometry,
                                   const Extent<SymInt>& extent, const SymInt& rounds) {
  Dispatch& dispatch = *step_.dispatch;
  dispatch.geometry = geometry;
  dispatch.extent = extent;
  dispatch.rounds = rounds;

  const Linked linked = link(split_definitions(source_), kernel);
  ShaderSource result;
  const int first = 2 * static_cast<int>(dispatch.uniforms.size());
  for (std::string_view rest = linked.text; !rest.empty();) {
    const size_t mark = std::min(rest.find(kParameterMark), rest.size());
    result.text += rest.substr(0, mark);
    if (mark == rest.size()) break;
    size_t index = 0;
    rest.remove_prefix(std::from_chars(&rest[mark + 1], rest.data() + rest.size(), index).ptr -
                       rest.data());
    result.text +=
        fmt::format("parameter({})", first + position_in(dispatch.parameters, integers_[index]));
  }
  result.parameter_count = first + dispatch.parameters.size();
  if (result.parameter_count > kMaxParameters) {
    fail("{}: expected at most {} run-time sizes in a shader, found {}", step_.kernel,
         kMaxParameters, result.parameter_count);
  }
  for (size_t i = 0; i < dispatch.buffers.size(); ++i) {
    const auto calls = [&](std::string_view what) {
      return linked.words.contains(fmt::format("m{}_{}", i, what));
    };
    result.memories.push_back({calls("word"), calls("quad"), calls("set_word"), calls("set_quad")});
  }
  return result;
}

}  // namespace rushlight::gpu
