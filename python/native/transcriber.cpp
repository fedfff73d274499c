#include <nanobind/ndarray.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "shared_task.h"

namespace rushlight::python {
namespace {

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
    const auto samples = nb::cast<nb::ndarray<const float, nb::ndim<2>, nb::c_contig>>(audio);
    const auto channels = static_cast<int>(samples.shape(1));
    return nb::make_tuple(of(std::span(samples.data(), samples.size()), sample_rate, channels), "");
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

}  // namespace

void bind_transcriber(nb::module_& module) {
  bind_task<Transcriber>(module, "Transcriber")
      .def("transcribe", transcribe, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  module.def("subtitles", subtitles);
}

}  // namespace rushlight::python
