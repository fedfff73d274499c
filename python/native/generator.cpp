#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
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

template <class Text>
using Conversation = std::vector<std::pair<Text, Text>>;

template <class Text>
std::vector<Message> messages_of(const Conversation<Text>& pairs) {
  std::vector<Message> messages;
  messages.reserve(pairs.size());
  for (const auto& [role, content] : pairs)
    messages.push_back({{role.c_str(), role.size()}, {content.c_str(), content.size()}});
  return messages;
}

std::string chat(Shared<Generator>& self, const Conversation<nb::bytes>& pairs,
                 const GenerateOptions& given, nb::handle on_text) {
  const std::vector<Message> messages = messages_of(pairs);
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
