#include "tasks/speech/timed_tokens.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>

#include "support/utf8.h"

namespace rushlight::tasks {
namespace {

struct TimedWord {
  size_t first_token;
  double start;
  std::string letters;
};

std::vector<TimedWord> words_from(const std::vector<TimedToken>& tokens, double time) {
  std::vector<TimedWord> words;
  const auto first = std::ranges::lower_bound(tokens, time, {}, &TimedToken::start);
  for (auto i = static_cast<size_t>(first - tokens.begin()); i < tokens.size(); ++i) {
    if (i == 0 || starts_word(tokens[i].text)) words.push_back({i, tokens[i].start});
    if (!words.empty()) words.back().letters += normalized_letters(tokens[i].text);
  }
  return words;
}

// The middle of the longest range from `begin` to `end` in which no word starts.
double widest_gap_middle(std::vector<TimedWord> words, const std::vector<TimedWord>& more,
                         double begin, double end) {
  words.insert(words.end(), more.begin(), more.end());
  std::vector<double> times = {begin, end};
  for (const TimedWord& word : words) times.push_back(std::clamp(word.start, begin, end));
  std::ranges::sort(times);
  size_t widest = 1;
  for (size_t i = 2; i < times.size(); ++i) {
    if (times[i] - times[i - 1] > times[widest] - times[widest - 1]) widest = i;
  }
  return (times[widest - 1] + times[widest]) / 2;
}

// Joins each span to the one before, unless `parts` says that it starts a new one.
template <class Spans, class Parts>
std::vector<TimedText> grouped(const Spans& spans, const Parts& parts) {
  std::vector<TimedText> groups;
  for (const TimedText& span : spans) {
    if (groups.empty() || parts(groups.back(), span)) {
      groups.push_back(span);
    } else {
      groups.back().text += span.text;
      groups.back().end = std::max(groups.back().end, span.end);
    }
  }
  return groups;
}

// Each keeps the space before it.
std::vector<TimedText> spaced_words(std::span<const TimedToken> tokens) {
  std::vector<TimedText> words = grouped(tokens, [](const TimedText& word, const TimedText& token) {
    return token.text.starts_with(' ') || (starts_word(token.text) && word.text != " ");
  });
  std::erase_if(words, [](const TimedText& word) { return trim_spaces(word.text).empty(); });
  return words;
}

std::vector<TimedText> trimmed(std::vector<TimedText> spans) {
  for (TimedText& span : spans) span.text = trim_spaces(span.text);
  return spans;
}

}  // namespace

bool starts_word(std::string_view text) {
  // Thai, Lao, Tibetan and Myanmar; Khmer; kana and Han; the rarer Han.
  constexpr std::array<std::pair<char32_t, char32_t>, 4> kUnspaced = {
      {{0x0E00, 0x109F}, {0x1780, 0x17FF}, {0x3040, 0x9FFF}, {0x20000, 0x3FFFF}}};
  if (text.empty()) return false;
  const char32_t code = first_character(text).code;
  return code == ' ' || std::ranges::any_of(kUnspaced, [&](const auto& range) {
           return code >= range.first && code <= range.second;
         });
}

std::string trim_spaces(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return std::string(text.substr(0, text.find_last_not_of(' ') + 1));
}

std::string normalized_letters(std::string_view text) {
  std::string letters;
  for (const unsigned char c : text) {
    if (c >= 0x80 || std::isalnum(c) != 0)
      letters += static_cast<char>(c < 0x80 ? std::tolower(c) : c);
  }
  return letters;
}

void join_windows(std::vector<TimedToken>& tokens, const std::vector<TimedToken>& next,
                  double begin, double end) {
  constexpr double kSameTime = 0.2;
  constexpr double kCostOfDrift = 10;  // So that a word which is said twice pairs with itself.
  const double middle = (begin + end) / 2;
  const double reach = (end - begin) / 3;
  const std::vector<TimedWord> earlier = words_from(tokens, begin);
  const std::vector<TimedWord> later = words_from(next, begin);

  const double gap = widest_gap_middle(earlier, later, middle - reach, middle + reach);
  const auto first_after_gap = [&](const std::vector<TimedWord>& words, size_t otherwise) {
    const auto found = std::ranges::lower_bound(words, gap, {}, &TimedWord::start);
    return found == words.end() ? otherwise : found->first_token;
  };
  size_t kept = first_after_gap(earlier, tokens.size());
  size_t skipped = first_after_gap(later, next.size());
  double min_cost = INFINITY;
  for (const TimedWord& a : earlier) {
    for (const TimedWord& b : later) {
      const double drift = std::abs(a.start - b.start);
      const double cost = std::abs(a.start - middle) + kCostOfDrift * drift;
      if (a.letters != b.letters || drift > kSameTime || std::abs(a.start - middle) > reach ||
          cost >= min_cost)
        continue;
      min_cost = cost;
      kept = a.first_token;
      skipped = b.first_token;
    }
  }
  tokens.resize(kept);
  // Only the later window has heard what follows the overlap, even if no word starts there.
  while (skipped > 0 && next[skipped - 1].start >= end) --skipped;
  for (size_t i = skipped; i < next.size(); ++i) {
    const double earliest = tokens.empty() ? 0 : tokens.back().start;
    TimedToken& token = tokens.emplace_back(next[i]);
    token.start = std::max(token.start, earliest);
    token.end = std::max(token.end, earliest);
  }
}

void report_words(const TranscribeOptions& options, std::span<const TimedToken> tokens) {
  if (!options.on_words) return;
  const std::vector<TimedText> words = trimmed(spaced_words(tokens));
  if (!words.empty()) options.on_words(words);
}

Transcript transcript_of(std::vector<TimedToken> tokens) {
  Transcript transcript;
  for (const TimedToken& token : tokens) transcript.text += token.text;
  transcript.text = trim_spaces(transcript.text);
  const std::vector<TimedText> words = spaced_words(tokens);
  const auto ends_sentence = [](const TimedText& span) {
    return std::string_view(".?!").find(span.text.back()) != std::string_view::npos;
  };
  // Where a model writes no punctuation, only the pauses show where a sentence ends.
  const double long_pause = std::ranges::any_of(words, ends_sentence) ? 3 : 0.4;
  transcript.words = trimmed(words);
  transcript.segments =
      trimmed(grouped(words, [&](const TimedText& sentence, const TimedText& word) {
        return ends_sentence(sentence) || word.start - sentence.end > long_pause;
      }));
  if (!tokens.empty()) tokens[0].text = trim_spaces(tokens[0].text);
  transcript.tokens = std::move(tokens);
  return transcript;
}

}  // namespace rushlight::tasks
