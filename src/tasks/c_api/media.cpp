// The C functions that read photos and sound.
#include "rushlight/transcriber.h"
#include "tasks/c_api/handle.h"

namespace rushlight::tasks {
namespace {

std::vector<rushlight_timed_text> views_of(std::span<const TimedText> texts) {
  std::vector<rushlight_timed_text> views;
  for (const TimedText& each : texts) views.push_back({each.text.c_str(), each.start, each.end});
  return views;
}

struct Transcribing final : TaskState {
  static constexpr std::string_view kName = "a transcriber";

  explicit Transcribing(Model model) : transcriber(std::move(model)) {}

  const rushlight_transcript* keep(Transcript transcript) {
    latest = std::move(transcript);
    segments = views_of(latest.segments);
    words = views_of(latest.words);
    view = {latest.text.c_str(), latest.language.c_str(), latest.duration,
            segments.data(),     segments.size(),         words.data(),
            words.size()};
    return &view;
  }

  Transcriber transcriber;
  Transcript latest;
  std::vector<rushlight_timed_text> segments;
  std::vector<rushlight_timed_text> words;
  rushlight_transcript view = {};
};

TranscribeOptions transcribe_options(rushlight_task* task,
                                     const rushlight_transcribe_options* callers) {
  const rushlight_transcribe_options c = options_from(callers);
  const auto go_on_if = [task](int32_t is_wanted) {
    if (is_wanted != 0) return;
    task->is_cancelled = true;
    fail("cancelled");
  };
  TranscribeOptions options = {.language = text_or_empty(c.language),
                               .timestamps = c.timestamps != 0};
  if (c.on_progress != nullptr) {
    options.progress = [=](double done, double total) {
      go_on_if(c.on_progress(c.context, done, total));
    };
  }
  if (c.on_words != nullptr) {
    options.on_words = [=](std::span<const TimedText> words) {
      go_on_if(c.on_words(c.context, views_of(words).data(), words.size()));
    };
  }
  return options;
}

rushlight_status transcribed(rushlight_task* task, const rushlight_transcript** result,
                             const std::function<Transcript(Transcriber&)>& work) {
  if (result != nullptr) *result = nullptr;
  return call_task<Transcribing>(task, [&](Transcribing& state) {
    given(result, "a place for the transcript");
    try {
      *result = state.keep(work(state.transcriber));
    } catch (const DamagedAudioError& error) {
      *result = state.keep(error.so_far());
      throw;
    }
  });
}

rushlight_status held_image(rushlight_task* task, rushlight_image* image,
                            const std::function<Image()>& read) {
  return call_task(task, [&] {
    given(image, "a place for the image");
    task->image = read();
    *image = {task->image.pixels.data(), task->image.width, task->image.height};
  });
}

}  // namespace
}  // namespace rushlight::tasks

using namespace rushlight::tasks;

rushlight_status rushlight_read_image(rushlight_task* task, const char* path,
                                      rushlight_image* image) {
  return held_image(task, image, [&] { return rushlight::read_image(given(path, "a path")); });
}

rushlight_status rushlight_decode_image(rushlight_task* task, const void* file, size_t size,
                                        rushlight_image* image) {
  return held_image(task, image, [&] {
    return rushlight::decode_image(given(static_cast<const std::byte*>(file), size, "a file"));
  });
}

rushlight_status rushlight_make_transcriber(rushlight_model* model, rushlight_task** task) {
  return make_task<Transcribing>(model, task);
}

rushlight_status rushlight_transcribe_file(rushlight_task* transcriber, const char* path,
                                           const rushlight_transcribe_options* options,
                                           const rushlight_transcript** result) {
  return transcribed(transcriber, result, [&](rushlight::Transcriber& own) {
    return own.transcribe(given(path, "a path"), transcribe_options(transcriber, options));
  });
}

rushlight_status rushlight_transcribe(rushlight_task* transcriber, const float* samples,
                                      size_t count, int32_t sample_rate, int32_t channels,
                                      const rushlight_transcribe_options* options,
                                      const rushlight_transcript** result) {
  return transcribed(transcriber, result, [&](rushlight::Transcriber& own) {
    return own.transcribe(given(samples, count, "the samples"), sample_rate, channels,
                          transcribe_options(transcriber, options));
  });
}

rushlight_status rushlight_start_live(rushlight_task* transcriber, int32_t sample_rate,
                                      int32_t channels,
                                      const rushlight_transcribe_options* options) {
  return call_task<Transcribing>(transcriber, [&](Transcribing& state) {
    state.transcriber.start_live(sample_rate, channels, transcribe_options(transcriber, options));
  });
}

rushlight_status rushlight_feed(rushlight_task* transcriber, const float* samples, size_t count) {
  return call_task<Transcribing>(transcriber, [&](Transcribing& state) {
    state.transcriber.feed(given(samples, count, "the samples"));
  });
}

rushlight_status rushlight_finish_live(rushlight_task* transcriber,
                                       const rushlight_transcript** result) {
  return transcribed(transcriber, result,
                     [](rushlight::Transcriber& own) { return own.finish_live(); });
}
