target_sources(rushlight_tasks PRIVATE
  audio.cpp
  audio_bytes.cpp
  audio_converter.cpp
  audio_file.cpp
  audio_window.cpp
  ctc.cpp
  downmix.cpp
  ffmpeg.cpp
  joined_files.cpp
  live.cpp
  mp3.cpp
  pcm_stream.cpp
  recognizers.cpp
  repetition.cpp
  settled_text.cpp
  sound_file.cpp
  subtitles.cpp
  timed_tokens.cpp
  transcriber.cpp
  transducer.cpp
  voice_activity.cpp
  whisper.cpp
  whisper_decoder.cpp
  whisper_fallback.cpp
  whisper_text.cpp)
target_link_libraries(rushlight_tasks PRIVATE rushlight_deflate rushlight_sndfile rushlight_samplerate)

# Optional, as libsndfile's own MP3 support rests on it too.
find_path(RUSHLIGHT_MPG123_INCLUDE_DIR mpg123.h)
find_library(RUSHLIGHT_MPG123_LIBRARY mpg123)
if(RUSHLIGHT_MPG123_INCLUDE_DIR AND RUSHLIGHT_MPG123_LIBRARY)
  rushlight_header_library(rushlight_mpg123 ${RUSHLIGHT_MPG123_INCLUDE_DIR})
  target_link_libraries(rushlight_tasks PRIVATE rushlight_mpg123 ${RUSHLIGHT_MPG123_LIBRARY})
  target_compile_definitions(rushlight_tasks PRIVATE RUSHLIGHT_HAS_MPG123)
endif()
