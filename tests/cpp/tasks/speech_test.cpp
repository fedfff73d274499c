#include <cmath>
#include <numbers>
#include <random>

#include <gmock/gmock.h>

#include "tasks/speech/audio_window.h"
#include "tasks/speech/repetition.h"
#include "tasks/speech/timed_tokens.h"
#include "tasks/speech/voice_activity.h"
#include "tasks/speech/whisper_text.h"

namespace rushlight::tasks {
namespace {

std::vector<float> tone(double hertz, int rate, int count) {
  std::vector<float> samples(count);
  for (int i = 0; i < count; ++i)
    samples[i] = static_cast<float>(std::sin(2 * std::numbers::pi * hertz * i / rate));
  return samples;
}

// The largest difference in the middle of two seconds, read in odd pieces.
float error_at_16_khz(const std::vector<float>& input, int rate,
                      const std::vector<float>& expected) {
  const std::unique_ptr<Audio> audio = resampled(audio_in_memory(input, rate), 16000);
  std::vector<float> output(40'000);
  size_t done = 0;
  while (const size_t count = audio->read(std::span(output).subspan(done, 777))) done += count;
  EXPECT_NEAR(done, 32'000, 2);
  float error = 0;
  for (size_t i = 500; i < 31'500; ++i) error = std::max(error, std::abs(output[i] - expected[i]));
  return error;
}

TEST(Resampling, KeepsSpeechInTimeAndDropsWhatWouldAlias) {
  for (const int rate : {8000, 22050, 44100})
    EXPECT_LT(error_at_16_khz(tone(3000, rate, 2 * rate), rate, tone(3000, 16000, 32'000)), 1e-3)
        << rate;
  EXPECT_LT(error_at_16_khz(tone(9000, 48000, 96'000), 48000, std::vector<float>(32'000)), 1e-3);
}

std::vector<float> hiss(int count, float level, int seed) {
  std::mt19937 random(seed);
  std::normal_distribution<float> normal(0, level);
  std::vector<float> samples(count);
  for (float& sample : samples) sample = normal(random);
  return samples;
}

TEST(Downmix, InvertsAChannelOnlyWhileItCancels) {
  // Two seconds each: unrelated channels, opposed ones, and equal ones.
  constexpr int kRate = 8000;
  const std::vector<float> left = hiss(6 * kRate, 1, 0);
  const std::vector<float> other = hiss(6 * kRate, 1, 1);
  std::vector<float> frames;
  std::vector<float> expected;
  for (int i = 0; i < 6 * kRate; ++i) {
    const bool is_unrelated = i < 2 * kRate;
    const float right = is_unrelated ? other[i] : (i < 4 * kRate ? -left[i] : left[i]);
    frames.insert(frames.end(), {left[i], right});
    expected.push_back(is_unrelated ? (left[i] + right) / 2 : left[i]);
  }
  std::vector<float> found(7 * kRate);
  found.resize(resampled(audio_in_memory(frames, kRate, 2), kRate)->read(found));
  EXPECT_EQ(found, expected);
}

TEST(VoiceActivity, FindsASyllableInNoiseAtAnyLevel) {
  constexpr int kRate = 16000;
  const std::vector<float> vowel = tone(400, kRate, kRate / 4);
  for (const float level : {1e-4F, 0.1F}) {
    std::vector<float> samples = hiss(20 * kRate, level, 0);
    EXPECT_TRUE(find_activity(samples, kRate).empty());
    samples[2 * kRate] = 500 * level;
    EXPECT_FALSE(has_voice(samples, kRate));
    for (size_t i = 0; i < vowel.size(); ++i) samples[10 * kRate + i] += 2 * level * vowel[i];
    EXPECT_TRUE(has_voice(samples, kRate));
    const std::vector<SampleRange> sounds = find_activity(samples, kRate);
    ASSERT_EQ(sounds.size(), 2);
    EXPECT_NEAR(sounds[1].begin, 9.5 * kRate, 0.15 * kRate);
    EXPECT_NEAR(sounds[1].end, 10.75 * kRate, 0.15 * kRate);
  }
}

TEST(Loops, AreCutAcrossTimestampsAndSpareWhatFollows) {
  constexpr Token kTime = 100;
  std::vector<Token> tokens = {9};
  for (Token turn = 0; turn < 5; ++turn) tokens.insert(tokens.end(), {1, 2, 3, 4, kTime + turn});
  tokens.insert(tokens.end(), {7, 7, 7, 7});
  EXPECT_EQ(loop_length(tokens, kTime), 20);
  cut_loops(tokens, kTime);
  EXPECT_THAT(tokens, testing::ElementsAre(9, 1, 2, 3, 4, kTime, kTime + 4, 7, 7, 7, 7));
}

TEST(AudioWindow, KnowsWhenItIsTheLast) {
  const std::vector<float> samples = {0, 1, 2, 3, 4, 5, 6};
  const std::unique_ptr<Audio> audio = audio_in_memory(samples, 2);
  AudioWindow window(*audio, 4, nullptr);
  EXPECT_FALSE(window.is_last());
  window.advance(3);
  EXPECT_TRUE(window.is_last());
  EXPECT_EQ(std::vector(window.samples().begin(), window.samples().end()),
            (std::vector<float>{3, 4, 5, 6}));
  EXPECT_EQ(window.end(), 3.5);
}

std::vector<TimedToken> timed(std::initializer_list<std::pair<const char*, double>> starts) {
  std::vector<TimedToken> tokens;
  for (const auto& [text, start] : starts) tokens.push_back({{text, start, start + 0.25}});
  return tokens;
}

std::string joined_text(std::vector<TimedToken> earlier, const std::vector<TimedToken>& later) {
  join_windows(earlier, later, 50, 60);
  return transcript_of(earlier).text;
}

TEST(Joins, TakeEachWordOnceWhereverItsTimeFalls) {
  // "two" is on either side of the middle, as the windows see it, and each garbles its own edge.
  for (const double drift : {-0.08, 0.08}) {
    EXPECT_EQ(joined_text(timed({{" one", 50.1}, {" tw", 55 - drift}, {"o", 55.2}, {" th", 59.9}}),
                          timed({{" un", 50}, {" two", 55 + drift}, {" three", 59.9}})),
              "one two three");
  }
}

TEST(Joins, KeepAWordThatWasSaidThreeTimes) {
  EXPECT_EQ(joined_text(timed({{" no", 54.8}, {" no", 54.96}, {" no", 55.12}}),
                        timed({{" no", 54.8}, {" no", 54.96}, {" no", 55.12}})),
            "no no no");
}

TEST(Joins, FallInAPauseIfNoWordAgrees) {
  EXPECT_EQ(joined_text(timed({{" a", 52}, {" be", 54.9}, {" see", 59}}),
                        timed({{" eh", 52}, {" bee", 55.1}, {" sea", 59}})),
            "a be sea");
  EXPECT_EQ(joined_text({}, timed({{" late", 59}})), "late");
  EXPECT_EQ(joined_text(timed({{" early", 51}}), {}), "early");
}

TEST(Joins, OfRoughTimesGoByTheText) {
  std::vector<SegmentToken> all;
  add_segment(all, {" It", " rained", "."}, 18, 22);
  add_segment(all, {" Please", " stop", " call"}, 22, 30);
  std::vector<SegmentToken> next;
  add_segment(next, {" please", ",", " stop", " calling", " me", "."}, 23, 32);
  merge_window(all, next, 23);
  EXPECT_EQ(to_vtt(transcript_of(all).segments),
            "WEBVTT\n\n00:00:18.000 --> 00:00:22.000\nIt rained.\n\n"
            "00:00:22.000 --> 00:00:32.000\nPlease stop calling me.\n\n");

  // Words that are said again are no overlap.
  next.clear();
  add_segment(next, {" Stop", " calling", " me", "."}, 32, 34);
  merge_window(all, next, 32);
  merge_window(all, {}, 33);
  EXPECT_EQ(transcript_of(all).text, "It rained. Please stop calling me. Stop calling me.");
}

TEST(Transcript, HasWordsAndSentences) {
  const Transcript transcript = transcript_of(
      timed({{" H", 0}, {"i", 0.25}, {".", 0.25}, {" ", 3}, {"4", 3.25}, {" <b>", 3661}}));
  EXPECT_EQ(to_srt(transcript.words),
            "1\n00:00:00,000 --> 00:00:00,500\nHi.\n\n"
            "2\n00:00:03,000 --> 00:00:03,500\n4\n\n"
            "3\n01:01:01,000 --> 01:01:01,250\n<b>\n\n");
  EXPECT_EQ(transcript.segments.size(), 3);
}

TEST(Subtitles, KeepTextAsText) {
  const std::vector<TimedText> cues = {{"a --> <b>\n\n& c", 1, 1}};
  EXPECT_EQ(to_vtt(cues),
            "WEBVTT\n\n00:00:01.000 --> 00:00:01.001\na --&gt; &lt;b&gt;  &amp; c\n\n");
}

}  // namespace
}  // namespace rushlight::tasks
