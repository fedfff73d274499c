#include <nanobind/ndarray.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "shared_task.h"

namespace rushlight::python {
namespace {

using Samples = nb::ndarray<const float, nb::ndim<2>, nb::c_contig>;
using Cues = std::vector<std::tuple<std::string, double, double>>;

// Each call lends its callback, so that no Python object is kept out of the collector's sight.
struct PythonTranscriber : Transcriber {
  explicit PythonTranscriber(Model model) : Transcriber(std::move(model)) {}

  void report(std::span<const TimedText> words) const {
    Cues cues;
    for (const auto& [text, start, end] : words) cues.emplace_back(text, start, end);
    wants_more(on_words, cues);
  }

  nb::handle on_words;
};
using SharedTranscriber = Shared<PythonTranscriber>;

nb::tuple transcribe(SharedTranscriber& self, nb::handle audio, int sample_rate,
                     const nb::bytes& language, bool timestamps, nb::handle progress,
                     nb::handle on_words) {
  TranscribeOptions options = {
      std::string(view_of(language)), timestamps,
      [progress](double done, double total) { wants_more(progress, done, total); }};
  const auto run = [&](const auto& work) {
    return nb::make_tuple(self.in_turn([&](PythonTranscriber& task) {
      task.on_words = on_words;
      options.on_words = [&task](std::span<const TimedText> words) { task.report(words); };
      return work(task);
    }),
                          "");
  };
  try {
    if (nb::isinstance<nb::str>(audio)) {
      const auto path = nb::cast<std::filesystem::path>(audio);
      return run([&](Transcriber& task) { return task.transcribe(path, options); });
    }
    if (nb::isinstance<nb::bytes>(audio)) {
      const auto file = std::as_bytes(std::span(view_of(nb::borrow<nb::bytes>(audio))));
      return run([&](Transcriber& task) { return task.transcribe_bytes(file, options); });
    }
    const auto samples = nb::cast<Samples>(audio);
    const auto channels = static_cast<int>(samples.shape(1));
    return run([&](Transcriber& task) {
      return task.transcribe({samples.data(), samples.size()}, sample_rate, channels, options);
    });
  } catch (const DamagedAudioError& error) {
    return nb::make_tuple(to_json(error.so_far()).text(), to_str(error.what()));
  }
}

void start_live(SharedTranscriber& self, int sample_rate, int channels, const nb::bytes& language,
                bool keeps_transcript) {
  TranscribeOptions options = {.language = std::string(view_of(language)),
                               .keeps_transcript = keeps_transcript};
  self.in_turn([&](PythonTranscriber& task) {
    options.on_words = [&task](std::span<const TimedText> words) { task.report(words); };
    task.start_live(sample_rate, channels, options);
    return Transcript();
  });
}

void feed(SharedTranscriber& self, const Samples& samples, nb::handle on_words) {
  self.in_turn([&](PythonTranscriber& task) {
    task.on_words = on_words;
    task.feed({samples.data(), samples.size()});
    return Transcript();
  });
}

std::string finish_live(SharedTranscriber& self, nb::handle on_words) {
  return self.in_turn([&](PythonTranscriber& task) {
    task.on_words = on_words;
    return task.finish_live();
  });
}

std::string subtitles(const Cues& spans, bool is_vtt) {
  std::vector<TimedText> cues;
  cues.reserve(spans.size());
  for (const auto& [text, start, end] : spans) cues.push_back({text, start, end});
  return is_vtt ? to_vtt(cues) : to_srt(cues);
}

}  // namespace

void bind_transcriber(nb::module_& module) {
  bind_task<PythonTranscriber>(module, "Transcriber")
      .def("transcribe", transcribe, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
           nb::arg().none())
      .def("start_live", start_live)
      .def("feed", feed, nb::arg(), nb::arg().none())
      .def("finish_live", finish_live, nb::arg().none());
  module.def("subtitles", subtitles);
}

}  // namespace rushlight::python
