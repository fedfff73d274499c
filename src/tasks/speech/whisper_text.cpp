#include "tasks/speech/whisper_text.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "tasks/speech/timed_tokens.h"

namespace rushlight::tasks {
namespace {

// How far apart two windows may place a word, in seconds.
constexpr double kMaxDrift = 4;

struct Normalized {
  size_t index;
  double time;
  std::string letters;
};

size_t first_from(std::span<const SegmentToken> pieces, double time) {
  size_t first = pieces.size();
  while (first > 0 && pieces[first - 1].time >= time) --first;
  return first;
}

// The tokens from `time` on, without case and punctuation.
std::vector<Normalized> normalized_from(std::span<const SegmentToken> pieces, double time) {
  std::vector<Normalized> result;
  for (size_t i = first_from(pieces, time); i < pieces.size(); ++i) {
    std::string letters = normalized_letters(pieces[i].text);
    if (!letters.empty()) result.push_back({i, pieces[i].time, std::move(letters)});
  }
  return result;
}

// Finds the best run of tokens common to both, and returns the index of its middle in each.
std::optional<std::pair<size_t, size_t>> find_anchor(const std::vector<Normalized>& earlier,
                                                     const std::vector<Normalized>& later,
                                                     double overlap_end) {
  // Past this length a run is surely no accident, and only the times tell a repetition from it.
  constexpr size_t kSureRun = 6;
  std::optional<std::pair<size_t, size_t>> best;
  double best_score = -kMaxDrift;
  for (size_t i = 0; i < earlier.size(); ++i) {
    for (size_t j = 0; j < later.size() && later[j].time <= overlap_end + kMaxDrift / 2; ++j) {
      size_t run = 0;
      while (run < kSureRun && i + run < earlier.size() && j + run < later.size() &&
             earlier[i + run].letters == later[j + run].letters) {
        ++run;
      }
      const double drift = std::abs(earlier[i].time - later[j].time);
      const double score = static_cast<double>(run) - drift;
      if (run < 2 || drift > kMaxDrift || score <= best_score) continue;
      best_score = score;
      best = {earlier[i + run / 2].index, later[j + run / 2].index};
    }
  }
  return best;
}

// The cumulative fraction of non-silent time after each of kSteps equal steps. A segment often
// includes a long silence, which counts for little.
std::vector<double> shares_of_sound(std::span<const float> sound) {
  constexpr size_t kSteps = 200;
  constexpr double kQuiet = 0.003;  // Of the greatest energy.
  constexpr double kWeightOfSilence = 0.002;
  std::vector<double> shares(kSteps);
  for (size_t i = 0; i < sound.size(); ++i)
    shares[i * kSteps / sound.size()] += sound[i] * sound[i];
  const double loudest = std::ranges::max(shares);
  double total = 0;
  for (double& share : shares) share = total += share > kQuiet * loudest ? 1 : kWeightOfSilence;
  for (double& share : shares) share /= total;
  return shares;
}

}  // namespace

void add_segment(std::vector<SegmentToken>& pieces, const std::vector<std::string>& texts,
                 double start, double end, std::span<const float> sound) {
  if (texts.empty()) return;
  end = std::max(start, end);
  const std::vector<double> shares = shares_of_sound(sound);
  const double step = (end - start) / static_cast<double>(shares.size());
  double length = 0;
  for (const std::string& text : texts) length += static_cast<double>(text.size());
  double done = 0;
  for (const std::string& text : texts) {
    const auto size = static_cast<double>(text.size());
    const auto steps =
        std::ranges::lower_bound(shares, (done + size / 2) / length) - shares.begin();
    pieces.push_back({{text, start, end}, done == 0, start + step * static_cast<double>(steps)});
    done += size;
  }
}

void merge_window(std::vector<SegmentToken>& all, std::span<const SegmentToken> next,
                  double start) {
  constexpr double kMinOverlap = 1;
  if (!all.empty() && !next.empty() && all.back().end - start >= kMinOverlap) {
    const double end = all.back().end;
    if (const auto anchor = find_anchor(normalized_from(all, start - kMaxDrift / 2),
                                        normalized_from(next, start), end)) {
      all.resize(anchor->first + 1);
      all.back().end = next[anchor->second].end;
      next = next.subspan(anchor->second + 1);
    } else {
      // Both are cut where a word starts, unless the script has no spaces.
      const double middle = std::max((start + end) / 2, next.front().start);
      const auto goes_on = [](const SegmentToken& each) {
        return !each.opens_segment && (each.text[0] & 0x80) == 0 && each.text[0] != ' ';
      };
      const auto cut_of = [&](std::span<const SegmentToken> pieces) {
        size_t cut = first_from(pieces, middle);
        while (cut < pieces.size() && goes_on(pieces[cut])) ++cut;
        return cut;
      };
      all.resize(cut_of(all));
      next = next.subspan(cut_of(next));
    }
  }
  all.insert(all.end(), next.begin(), next.end());
}

size_t count_final(std::span<const SegmentToken> all, double start) {
  return first_from(all, start - kMaxDrift / 2);
}

std::vector<TimedToken> tokens_of(std::span<const SegmentToken> pieces) {
  constexpr double kHalfAToken = 0.1;
  std::vector<TimedToken> tokens;
  for (const SegmentToken& piece : pieces) {
    const double start = std::max(piece.time - kHalfAToken, piece.start);
    tokens.push_back(
        {{piece.text, start, std::max(start, std::min(piece.time + kHalfAToken, piece.end))}});
  }
  return tokens;
}

Transcript transcript_of(const std::vector<SegmentToken>& pieces) {
  Transcript transcript;
  std::vector<TimedText>& segments = transcript.segments;
  for (const SegmentToken& piece : pieces) {
    if (piece.opens_segment || segments.empty()) {
      const double start = std::max(piece.start, segments.empty() ? 0 : segments.back().end);
      segments.push_back({"", start, start});
    }
    segments.back().text += piece.text;
    segments.back().end = std::max(segments.back().start, piece.end);
    transcript.text += piece.text;
  }
  for (TimedText& segment : segments) segment.text = trim_spaces(segment.text);
  std::erase_if(segments, [](const TimedText& segment) { return segment.text.empty(); });
  transcript.text = trim_spaces(transcript.text);
  return transcript;
}

}  // namespace rushlight::tasks
