#include "tasks/speech/live.h"

#include <algorithm>
#include <cmath>
#include <sstream>

#include <gmock/gmock.h>

#include "tasks/speech/pcm_stream.h"

namespace rushlight::tasks {
namespace {

using testing::ElementsAre;

constexpr int kLiveRate = 8000;

struct Script {
  std::vector<TimedToken> tokens;
  bool has_exact_times = true;
  int passes = 0;
  size_t longest_window = 0;
};

// A token each 0.4 s, from the list over and over.
Script script_of(const std::vector<std::string>& texts, int seconds) {
  Script script;
  for (int i = 0; i < seconds * 5 / 2; ++i)
    script.tokens.push_back({{texts[i % texts.size()], 0.4 * i, 0.4 * i + 0.3}});
  return script;
}

// Hears the script, but garbles what the window's edges cut, and shifts the times in each pass.
class ScriptedRecognizer final : public Recognizer {
 public:
  explicit ScriptedRecognizer(Script& script) : script_(script) {}

  std::vector<TimedToken> recognize(std::span<const float> samples, double start) override {
    const double end = start + static_cast<double>(samples.size()) / kLiveRate;
    const double drift = (script_.passes++ % 3 - 1) * (times_tokens() ? 0.04 : 0.2);
    script_.longest_window = std::max(script_.longest_window, samples.size());
    std::vector<TimedToken> heard;
    for (const TimedToken& token : script_.tokens) {
      if (token.end <= start || token.start >= end) continue;
      const bool is_cut = token.start < start || token.end > end;
      heard.push_back({{is_cut ? " uh" : token.text, token.start + drift, token.end + drift}});
    }
    return heard;
  }

  bool times_tokens() const override { return script_.has_exact_times; }

 private:
  Script& script_;
};

// Feeds a tone that swells as syllables do, and checks the text. Returns the worst delay.
double worst_delay(Script& script, int seconds, size_t frames_in_piece, int rate = kLiveRate,
                   int channels = 1) {
  std::vector<float> sound;
  for (int i = 0; i < seconds * rate; ++i) {
    const double time = static_cast<double>(i) / rate;
    sound.insert(sound.end(), channels,
                 static_cast<float>(std::sin(3000 * time) * std::pow(std::sin(7 * time), 4)));
  }
  size_t fed = 0;
  double worst = 0;
  std::string told;
  const auto on_words = [&](std::span<const TimedText> words) {
    for (const TimedText& word : words) told += word.text;
    worst = std::max(worst, static_cast<double>(fed) / rate / channels - words[0].start);
  };
  LiveTranscription live(std::make_unique<ScriptedRecognizer>(script),
                         {kLiveRate, 160, 30 * kLiveRate}, rate, channels, {.on_words = on_words});
  while (fed < sound.size()) {
    const auto piece =
        std::span(sound).subspan(fed, std::min(frames_in_piece * channels, sound.size() - fed));
    fed += piece.size();
    live.feed(piece);
  }
  const Transcript transcript = live.finish();
  std::string expected;
  for (const TimedToken& token : script.tokens) expected += token.text;
  EXPECT_EQ(transcript.text, expected.substr(expected.find_first_not_of(' ')));
  EXPECT_NEAR(transcript.duration, seconds, 1e-3);
  std::erase(expected, ' ');
  EXPECT_EQ(told, expected);
  return worst;
}

TEST(Live, SettlesEachWordOnceWithinThreeSeconds) {
  for (const bool has_exact_times : {true, false}) {
    Script script = script_of({" the", " qu", "ick", " fox", ",", " a", " dog"}, 40);
    script.has_exact_times = has_exact_times;
    EXPECT_LE(worst_delay(script, 40, 800), 3.0 + 1e-6);
    EXPECT_LT(script.longest_window, (has_exact_times ? 9 : 17) * kLiveRate);
    EXPECT_LE(script.passes, 43);
  }
}

TEST(Live, KeepsRepeatsAndNeedsNoSpaces) {
  for (const char* text : {" no", "好", "a"}) {
    Script script = script_of({text}, 20);
    EXPECT_LE(worst_delay(script, 20, 800), 3) << text;
  }
}

TEST(Live, MixesAndResamplesWithoutMoreDelay) {
  Script script = script_of({" one", " two", " three"}, 12);
  EXPECT_LE(worst_delay(script, 12, 441, 11025, 2), 3);
}

TEST(Live, TakesABacklogInFewBoundedPasses) {
  Script script = script_of({" one", " two", " three"}, 60);
  worst_delay(script, 60, 60 * kLiveRate);
  EXPECT_LE(script.passes, 9);
  EXPECT_LT(script.longest_window, 17 * kLiveRate);
}

std::string bytes_of(uint32_t value, int count) {
  std::string bytes;
  for (int i = 0; i < count; ++i) bytes += static_cast<char>(value >> (8 * i));
  return bytes;
}

std::string wav_header(uint32_t data_size, int coding = 1) {
  return "RIFF" + bytes_of(data_size, 4) + "WAVEodd " + bytes_of(1, 4) + "..fmt " +
         bytes_of(16, 4) + bytes_of(coding, 2) + bytes_of(1, 2) + bytes_of(8000, 4) +
         bytes_of(16000, 4) + bytes_of(2, 2) + bytes_of(16, 2) + "data" + bytes_of(data_size, 4);
}

std::vector<float> read_stream(const std::string& bytes, bool is_damaged = false) {
  std::istringstream input(bytes);
  PcmStream stream(input, std::nullopt);
  std::vector<float> all;
  for (auto samples = stream.read(); !samples.empty(); samples = stream.read())
    all.insert(all.end(), samples.begin(), samples.end());
  EXPECT_EQ(!stream.damage().empty(), is_damaged);
  return all;
}

TEST(PcmStream, ReadsAllTheSamplesWhateverTheHeaderCounts) {
  const std::string samples =
      bytes_of(0x8000'4000, 4) + bytes_of(0xC000'0000, 4) + bytes_of(0x2000, 2);
  const auto expected = ElementsAre(0.5, -1, 0, -0.5, 0.25);
  for (const uint32_t size : {0U, 2U, 10U, 0x7FFF'F000U, 0xFFFF'FFFFU})
    EXPECT_THAT(read_stream(wav_header(size) + samples), expected) << size;
  EXPECT_THAT(read_stream(wav_header(10) + samples + "LIST" + bytes_of(4, 4) + "INFO"), expected);
  EXPECT_THAT(read_stream(wav_header(4) + samples.substr(0, 4) + wav_header(6) + samples.substr(4)),
              expected);
  EXPECT_THAT(read_stream(wav_header(12) + samples, /*is_damaged=*/true), expected);
}

TEST(PcmStream, RefusesWhatItCannotRead) {
  EXPECT_THROW(read_stream("OggS and so on"), Error);
  EXPECT_THROW(read_stream(wav_header(0, /*coding=*/7)), Error);
  const std::string header = wav_header(0);
  for (size_t size = 0; size < header.size(); ++size)
    EXPECT_THROW(read_stream(header.substr(0, size)), Error) << size;
}

}  // namespace
}  // namespace rushlight::tasks
