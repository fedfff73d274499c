#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "shared_task.h"
#include "tasks/generation/chat_format.h"

namespace rushlight::python {

void bind_templates(nb::module_& module) {
  module.def("format_chat", [](const std::string& format,
                               const std::vector<std::pair<std::string, std::string>>& pairs) {
    std::vector<Message> messages;
    for (const auto& [role, content] : pairs) messages.push_back({role, content});
    return tasks::format_chat(JsonDocument(format).root(), messages).text();
  });
}

}  // namespace rushlight::python
