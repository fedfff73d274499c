# The loops around a model's methods. They need the runtime, and not the compiler.
add_library(rushlight_tasks STATIC
  generation/chat_format.cpp
  generation/drafter.cpp
  generation/generator.cpp
  generation/logits_processors.cpp
  generation/sampler.cpp
  generation/stop_filter.cpp
  generation/token_cache.cpp
  generation/turn_delimiter.cpp
  speech/audio.cpp
  speech/audio_bytes.cpp
  speech/audio_file.cpp
  speech/audio_window.cpp
  speech/downmix.cpp
  speech/ffmpeg.cpp
  speech/joined_files.cpp
  speech/mp3.cpp
  speech/repetition.cpp
  speech/sound_file.cpp
  speech/subtitles.cpp
  speech/timed_tokens.cpp
  speech/transcriber.cpp
  speech/transducer.cpp
  speech/voice_activity.cpp
  speech/whisper.cpp
  speech/whisper_decoder.cpp
  speech/whisper_fallback.cpp
  speech/whisper_text.cpp
  text/added_tokens.cpp
  text/byte_level.cpp
  text/byte_pairs.cpp
  text/normalizer.cpp
  text/pre_tokenizer.cpp
  text/regex.cpp
  text/text_stream.cpp
  text/tokenizer.cpp
  task_file.cpp)
add_library(rushlight::tasks ALIAS rushlight_tasks)
rushlight_configure(rushlight_tasks)
target_link_libraries(rushlight_tasks
  PUBLIC rushlight_runtime
  PRIVATE rushlight_support rushlight_deflate rushlight_pcre2 rushlight_utf8proc rushlight_sndfile
          rushlight_samplerate)

# Optional, as libsndfile's own MP3 support rests on it too.
find_path(RUSHLIGHT_MPG123_INCLUDE_DIR mpg123.h)
find_library(RUSHLIGHT_MPG123_LIBRARY mpg123)
if(RUSHLIGHT_MPG123_INCLUDE_DIR AND RUSHLIGHT_MPG123_LIBRARY)
  rushlight_header_library(rushlight_mpg123 ${RUSHLIGHT_MPG123_INCLUDE_DIR})
  target_link_libraries(rushlight_tasks PRIVATE rushlight_mpg123 ${RUSHLIGHT_MPG123_LIBRARY})
  target_compile_definitions(rushlight_tasks PRIVATE RUSHLIGHT_HAS_MPG123)
endif()
rushlight_join(rushlight_tasks tasks .)
