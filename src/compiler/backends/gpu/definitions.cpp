#include "compiler/backends/gpu/definitions.h"

#include <array>
#include <stdexcept>

namespace rushlight::gpu {
namespace {

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

std::string_view defined_name(std::string_view definition) {
  std::string_view head = definition.substr(0, definition.find_first_of("([=;"));
  head = head.substr(0, head.find_last_not_of(' ') + 1);
  return head.substr(head.rfind(' ') + 1);
}

// By kernel. The library is under the empty name.
const Definitions& stored_definitions(std::string_view kernel) {
  static const auto kAll = [] {
    std::unordered_map<std::string_view, Definitions> all;
    for (auto [name, text] : shader_files()) {
      const bool is_kernel = name.starts_with("kernels/");
      name.remove_prefix(name.find('/') + 1);
      all[is_kernel ? name.substr(0, name.find('.')) : ""].merge(split_definitions(text));
    }
    return all;
  }();
  return kAll.at(kernel);
}

class Linker {
 public:
  Linker(const Definitions& generated, std::string_view kernel)
      : scopes_{&generated, &stored_definitions(kernel), &stored_definitions("")} {}

  void need(std::string_view word) {
    if (!result.words.insert(word).second) return;
    for (const Definitions* scope : scopes_) {
      if (const auto found = scope->find(word); found != scope->end()) return add(found->second);
    }
  }

  Linked result;

 private:
  void add(std::string_view definition) {
    std::string text;
    while (!definition.empty()) {
      std::string_view line = take_line(definition);
      line = line.substr(0, line.find("//"));
      if (line.find_first_not_of(' ') == std::string_view::npos) continue;
      text.append(line).push_back('\n');
      for (size_t start = 0, end = 0; start < line.size(); start = ++end) {
        while (end < line.size() && is_in_word(line[end])) ++end;
        if (is_letter(line[start])) need(line.substr(start, end - start));
      }
    }
    result.text += text;
  }

  std::array<const Definitions*, 3> scopes_;
};

}  // namespace

Definitions split_definitions(std::string_view source) {
  Definitions definitions;
  const char* start = nullptr;
  const auto close = [&](const char* end) {
    if (start == nullptr) return;
    const std::string_view text(start, end);
    if (!definitions.emplace(defined_name(text), text).second)
      throw std::logic_error("a shader defines this twice: " + std::string(defined_name(text)));
  };
  while (!source.empty()) {
    const std::string_view line = take_line(source);
    if (line.empty() || !is_letter(line[0])) continue;
    close(line.data());
    start = line.data();
  }
  close(source.data());
  return definitions;
}

Linked link(const Definitions& generated, std::string_view kernel) {
  Linker linker(generated, kernel);
  linker.need("run");
  return std::move(linker.result);
}

}  // namespace rushlight::gpu
