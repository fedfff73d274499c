#include <nanobind/stl/pair.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/vector.h>

#include "shared_task.h"
#include "tasks/templates/chat_template.h"

namespace rushlight::python {
namespace {

// From JSON in the form that transformers takes.
std::vector<Message> messages_in(JsonValue listed) {
  std::vector<Message> messages;
  for (const JsonValue entry : listed) {
    Message& message = messages.emplace_back();
    message.role = entry["role"].string();
    message.content = entry["content"].string();
    if (const std::optional<JsonValue> id = entry.find("tool_call_id"))
      message.tool_call_id = id->string();
    const std::optional<JsonValue> calls = entry.find("tool_calls");
    if (!calls) continue;
    for (const JsonValue call : *calls) {
      message.tool_calls.push_back({std::string(call["id"].string()),
                                    std::string(call["function"]["name"].string()),
                                    call["function"]["arguments"].dump()});
    }
  }
  return messages;
}

// The prompt in pieces, each with whether it is the template's own text.
std::vector<std::pair<std::string, bool>> render_chat(const tasks::ChatTemplate& self,
                                                      const std::string& messages,
                                                      const std::string& tools,
                                                      const std::string& variables) {
  const tasks::jinja::Traced prompt =
      self.render({messages_in(JsonDocument(messages).root()), tools, variables});
  std::vector<std::pair<std::string, bool>> pieces;
  for (size_t at = 0; at < prompt.bytes.size(); ++at) {
    const bool is_own = prompt.origins[at] == tasks::jinja::Origin::kTemplate;
    if (pieces.empty() || pieces.back().second != is_own) pieces.emplace_back("", is_own);
    pieces.back().first += prompt.bytes[at];
  }
  return pieces;
}

}  // namespace

void bind_templates(nb::module_& module) {
  nb::class_<tasks::ChatTemplate>(module, "ChatTemplate")
      .def("__init__",
           [](tasks::ChatTemplate* self, const std::string& format) {
             new (self) tasks::ChatTemplate(JsonDocument(format).root());
           })
      .def("render", render_chat)
      .def("unsupported", &tasks::ChatTemplate::unsupported);
}

}  // namespace rushlight::python
