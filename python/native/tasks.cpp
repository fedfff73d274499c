#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "frontend/task_results.h"
#include "sharing.h"
#include "tasks/generation/chat_format.h"
#include "tasks/text/text_stream.h"

namespace rushlight::python {
namespace {

std::string_view view_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

template <class Task>
class Shared {
 public:
  Shared(const Source& source, int threads, const std::string& isa, const std::string& device)
      : Shared(source, open_model(source, {threads, isa, device})) {}

  const Task& task() const { return task_; }

  /// The JSON of what `work` gets from the task, in this thread's turn.
  std::string in_turn(const auto& work) {
    std::string json;
    turns_.take([&] { json = to_json(work(task_)).text(); });
    return json;
  }

 private:
  Shared(Source source, Model model)
      : source_(std::move(source)), turns_(model), task_(std::move(model)) {}

  Source source_;
  Turns turns_;
  Task task_;
};

template <class Task>
nb::class_<Shared<Task>> bind_task(nb::module_& module, const char* name) {
  return nb::class_<Shared<Task>>(module, name)
      .def(nb::init<const Source&, int, const std::string&, const std::string&>());
}

/// From a thread without the GIL. It lets Ctrl-C through, even if `callback` is None.
template <class... Arguments>
bool wants_more(nb::handle callback, const Arguments&... arguments) {
  const nb::gil_scoped_acquire locked;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
  return callback.is_none() || !callback(arguments...).is(Py_False);
}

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

std::string format_chat(const std::string& format, const Conversation<std::string>& pairs) {
  return tasks::format_chat(JsonDocument(format).root(), messages_of(pairs));
}

nb::tuple transcribe(Shared<Transcriber>& self, nb::handle audio, int sample_rate,
                     const nb::bytes& language, bool timestamps, nb::handle progress) {
  const TranscribeOptions options = {
      std::string(view_of(language)), timestamps,
      [progress](double done, double total) { wants_more(progress, done, total); }};
  const auto of = [&](const auto&... source) {
    return self.in_turn([&](Transcriber& task) { return task.transcribe(source..., options); });
  };
  try {
    if (nb::isinstance<nb::str>(audio))
      return nb::make_tuple(of(nb::cast<std::filesystem::path>(audio)), "");
    const auto samples = nb::cast<nb::ndarray<const float, nb::ndim<1>, nb::c_contig>>(audio);
    return nb::make_tuple(of(std::span(samples.data(), samples.size()), sample_rate), "");
  } catch (const DamagedAudioError& error) {
    return nb::make_tuple(to_json(error.so_far()).text(), to_str(error.what()));
  }
}

std::string subtitles(const std::vector<std::tuple<std::string, double, double>>& spans,
                      bool is_vtt) {
  std::vector<TimedText> cues;
  cues.reserve(spans.size());
  for (const auto& [text, start, end] : spans) cues.push_back({text, start, end});
  return is_vtt ? to_vtt(cues) : to_srt(cues);
}

void bind_text(nb::module_& module) {
  nb::class_<Tokenizer>(module, "Tokenizer")
      .def("__init__",
           [](Tokenizer* self, const nb::bytes& json) { new (self) Tokenizer(view_of(json)); })
      .def("encode",
           [](const Tokenizer& self, const nb::bytes& text, bool adds_special_tokens) {
             return self.encode(view_of(text), adds_special_tokens);
           })
      .def("decode", [](const Tokenizer& self, const std::vector<Token>& tokens) {
        return self.decode(tokens);
      });
  module.def("check_spellings", [](const std::string& json) {
    const tasks::Spellings spellings(JsonDocument(json).root());
  });
  module.def("format_chat", format_chat);
}

}  // namespace

void bind_tasks(nb::module_& module) {
  bind_text(module);
  nb::class_<GenerateOptions>(module, "GenerateOptions")
      .def(nb::init<>())
      .def_rw("max_tokens", &GenerateOptions::max_tokens)
      .def_rw("temperature", &GenerateOptions::temperature)
      .def_rw("top_k", &GenerateOptions::top_k)
      .def_rw("top_p", &GenerateOptions::top_p)
      .def_rw("repetition_penalty", &GenerateOptions::repetition_penalty)
      .def_rw("seed", &GenerateOptions::seed)
      .def_rw("stop", &GenerateOptions::stop)
      .def_rw("ignore_stop_tokens", &GenerateOptions::ignores_stop_tokens);
  bind_task<Generator>(module, "Generator")
      .def("tokenizer", [](const Shared<Generator>& self) { return self.task().tokenizer(); })
      .def("context", [](const Shared<Generator>& self) { return self.task().context(); })
      .def("generate", generate, nb::arg(), nb::arg(), nb::arg().none())
      .def("chat", chat, nb::arg(), nb::arg(), nb::arg().none());
  bind_task<Transcriber>(module, "Transcriber")
      .def("transcribe", transcribe, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  module.def("subtitles", subtitles);
}

}  // namespace rushlight::python
