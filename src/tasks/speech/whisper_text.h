// Whisper's text, whose only times are the rough ends of its segments.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "rushlight/transcriber.h"

namespace rushlight::tasks {

/// A token's text, with the start and the end of its segment.
struct SegmentToken : TimedText {
  bool opens_segment = false;
  double time = 0;  ///< An estimate that spreads the letters evenly over the segment's sound.
};

/// `sound` is the segment's samples.
void add_segment(std::vector<SegmentToken>& pieces, const std::vector<std::string>& texts,
                 double start, double end, std::span<const float> sound = {});

/// Continues `all` with the text of a window that starts at `start`. They are spliced where both
/// have the same text at about the same time, or else in the middle of their overlap.
void merge_window(std::vector<SegmentToken>& all, std::span<const SegmentToken> next, double start);

/// How many of `all` stay as they are, if no window that is merged starts before `start`.
size_t count_final(std::span<const SegmentToken> all, double start);

/// With estimates for their own times.
std::vector<TimedToken> tokens_of(std::span<const SegmentToken> pieces);
Transcript transcript_of(const std::vector<SegmentToken>& pieces);

}  // namespace rushlight::tasks
