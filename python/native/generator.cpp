#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "shared_task.h"

namespace rushlight::python {
namespace {

GenerateOptions reporting_to(nb::handle on_text, GenerateOptions options) {
  options.on_text = [on_text](std::string_view text) {
    return wants_more(on_text, std::string(text));
  };
  return options;
}

std::string generate(Shared<Generator>& self, nb::handle prompt, const GenerateOptions& given,
                     nb::handle on_text) {
  const GenerateOptions options = reporting_to(on_text, given);
  const auto from = [&](const auto& start) {
    return self.in_turn([&](Generator& task) { return task.generate(start, options); });
  };
  return nb::isinstance<nb::bytes>(prompt) ? from(view_of(nb::borrow<nb::bytes>(prompt)))
                                           : from(nb::cast<std::vector<Token>>(prompt));
}

// A role, content, tool calls as ids, names and arguments, and the id that it answers.
using MessageFields =
    std::tuple<nb::bytes, nb::bytes, std::vector<std::array<nb::bytes, 3>>, nb::bytes>;

std::string chat(Shared<Generator>& self, const std::vector<MessageFields>& fields,
                 const GenerateOptions& given, nb::handle on_text) {
  const auto text = [](const nb::bytes& bytes) { return std::string(view_of(bytes)); };
  std::vector<Message> messages;
  for (const auto& [role, content, calls, answered] : fields) {
    messages.push_back({text(role), text(content), {}, text(answered)});
    for (const auto& [id, name, arguments] : calls)
      messages.back().tool_calls.push_back({text(id), text(name), text(arguments)});
  }
  const GenerateOptions options = reporting_to(on_text, given);
  return self.in_turn([&](Generator& task) { return task.chat(messages, options); });
}

}  // namespace

void bind_generator(nb::module_& module) {
  nb::class_<GenerateOptions>(module, "GenerateOptions")
      .def(nb::init<>())
      .def_rw("max_tokens", &GenerateOptions::max_tokens)
      .def_rw("temperature", &GenerateOptions::temperature)
      .def_rw("top_k", &GenerateOptions::top_k)
      .def_rw("top_p", &GenerateOptions::top_p)
      .def_rw("repetition_penalty", &GenerateOptions::repetition_penalty)
      .def_rw("min_p", &GenerateOptions::min_p)
      .def_rw("no_repeat_ngram_size", &GenerateOptions::no_repeat_ngram_size)
      .def_rw("json_schema", &GenerateOptions::json_schema)
      .def_rw("tools", &GenerateOptions::tools)
      .def_rw("tool_choice", &GenerateOptions::tool_choice)
      .def_rw("template_variables", &GenerateOptions::template_variables)
      .def_rw("seed", &GenerateOptions::seed)
      .def_rw("stop", &GenerateOptions::stop)
      .def_rw("ignore_stop_tokens", &GenerateOptions::ignores_stop_tokens)
      .def_rw("speculation", &GenerateOptions::speculates);
  bind_task<Generator>(module, "Generator")
      .def("tokenizer", [](const Shared<Generator>& self) { return self.task().tokenizer(); })
      .def("context", [](const Shared<Generator>& self) { return self.task().context(); })
      .def("generate", generate, nb::arg(), nb::arg(), nb::arg().none())
      .def("chat", chat, nb::arg(), nb::arg(), nb::arg().none());
}

}  // namespace rushlight::python
