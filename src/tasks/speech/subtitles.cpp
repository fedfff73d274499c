#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "rushlight/transcriber.h"

namespace rushlight {
namespace {

std::string clock_time(int64_t milliseconds, char point) {
  const int64_t seconds = milliseconds / 1000;
  return fmt::format("{:02}:{:02}:{:02}{}{:03}", seconds / 3600, seconds / 60 % 60, seconds % 60,
                     point, milliseconds % 1000);
}

// A cue must end after it starts.
std::string timing(const TimedText& cue, char point) {
  const int64_t start = std::max<int64_t>(std::llround(cue.start * 1000), 0);
  const int64_t end = std::max<int64_t>(std::llround(cue.end * 1000), start + 1);
  return fmt::format("{} --> {}", clock_time(start, point), clock_time(end, point));
}

// On one line, since an empty one would end the cue.
std::string payload(std::string_view text, bool has_entities) {
  std::string line;
  for (const char c : text) {
    if (has_entities && (c == '&' || c == '<' || c == '>')) {
      line += c == '&' ? "&amp;" : (c == '<' ? "&lt;" : "&gt;");
    } else {
      line += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
    }
  }
  return line;
}

}  // namespace

std::string to_srt(std::span<const TimedText> cues) {
  std::string text;
  int number = 0;
  for (const TimedText& cue : cues)
    text += fmt::format("{}\n{}\n{}\n\n", ++number, timing(cue, ','), payload(cue.text, false));
  return text;
}

std::string to_vtt(std::span<const TimedText> cues) {
  std::string text = "WEBVTT\n\n";
  for (const TimedText& cue : cues)
    text += fmt::format("{}\n{}\n\n", timing(cue, '.'), payload(cue.text, true));
  return text;
}

}  // namespace rushlight
