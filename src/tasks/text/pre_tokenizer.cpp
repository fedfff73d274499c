#include "tasks/text/pre_tokenizer.h"

#include <algorithm>
#include <array>

#include "tasks/text/bert_classes.h"
#include "tasks/text/byte_level.h"
#include "tasks/text/regex.h"
#include "tasks/text/stages.h"

namespace rushlight::tasks {
namespace {

// What becomes of a delimiter.
enum class Behavior : uint8_t { kIsolated, kRemoved, kWithPrevious, kWithNext, kContiguous };

Behavior behavior_of(JsonValue name) {
  constexpr std::array<std::string_view, 5> kNames = {"Isolated", "Removed", "MergedWithPrevious",
                                                      "MergedWithNext", "Contiguous"};
  const auto* found = std::ranges::find(kNames, name.string());
  if (found == kNames.end()) name.reject("this behavior is not supported");
  return static_cast<Behavior>(found - kNames.begin());
}

class Splitter {
 public:
  Splitter(Regex delimiter, Behavior behavior, bool inverts = false)
      : delimiter_(std::move(delimiter)), behavior_(behavior), inverts_(inverts) {}

  void operator()(const Word& word, std::vector<Word>& out) const {
    size_t done = 0;
    std::optional<bool> was_delimiter;
    const auto take = [&](size_t end, bool is_match) {
      const bool is_delimiter = is_match != inverts_;
      const std::string_view text = std::string_view(word.text).substr(done, end - done);
      if (was_delimiter && joins(*was_delimiter, is_delimiter)) {
        out.back().text += text;
      } else if (!is_delimiter || behavior_ != Behavior::kRemoved) {
        out.push_back({std::string(text), word.is_first && done == 0});
      }
      was_delimiter = is_delimiter;
      done = end;
    };
    for (const auto [begin, end] : delimiter_.find_all(word.text)) {
      if (begin > done) take(begin, false);
      take(end, true);
    }
    if (done < word.text.size()) take(word.text.size(), false);
  }

 private:
  bool joins(bool was_delimiter, bool is_delimiter) const {
    switch (behavior_) {
      case Behavior::kWithPrevious: return is_delimiter && !was_delimiter;
      case Behavior::kWithNext: return was_delimiter && !is_delimiter;
      case Behavior::kContiguous: return was_delimiter == is_delimiter;
      default: return false;
    }
  }

  Regex delimiter_;
  Behavior behavior_;
  bool inverts_;
};

Splitter words_matching(std::string_view pattern) {
  return {Regex(pattern), Behavior::kRemoved, true};
}

// For a character class.
std::string punctuation() {
  std::string ranges;
  for (const auto [first, last] : bert_punctuation())
    ranges += fmt::format(R"(\x{{{:x}}}-\x{{{:x}}})", uint32_t{first}, uint32_t{last});
  return ranges;
}

}  // namespace

PreTokenizer::PreTokenizer(JsonValue tokenizer) {
  for (const JsonValue stage : stages_of(tokenizer.find("pre_tokenizer"), "pretokenizers")) {
    const std::string_view type = stage["type"].string();
    if (type == "ByteLevel") {
      add_byte_level(stage);
    } else if (type == "Metaspace") {
      add_metaspace(stage);
    } else if (type == "Split") {
      stages_.emplace_back(
          Splitter(Regex(stage["pattern"]), behavior_of(stage["behavior"]), flag(stage, "invert")));
    } else if (type == "Digits") {
      const Regex digits(flag(stage, "individual_digits") ? R"(\p{N})" : R"(\p{N}+)");
      stages_.emplace_back(Splitter(digits, Behavior::kIsolated));
    } else if (type == "Punctuation") {
      stages_.emplace_back(
          Splitter(Regex(fmt::format("[{}]", punctuation())), behavior_of(stage["behavior"])));
    } else if (type == "BertPreTokenizer") {
      stages_.emplace_back(words_matching(fmt::format(R"([{0}]|[^\s{0}]+)", punctuation())));
    } else if (type == "Whitespace") {
      stages_.emplace_back(words_matching(fmt::format(R"([{0}]+|[^\s{0}]+)", kWordCharacters)));
    } else if (type == "WhitespaceSplit") {
      stages_.emplace_back(words_matching(R"(\S+)"));
    } else {
      unsupported("pre-tokenizer", stage,
                  "ByteLevel, Metaspace, Split, Digits, Punctuation, BertPreTokenizer, Whitespace "
                  "or WhitespaceSplit");
    }
  }
}

void PreTokenizer::add_byte_level(JsonValue stage) {
  if (flag(stage, "add_prefix_space")) {
    stages_.emplace_back([](Word word, std::vector<Word>& out) {
      if (!word.text.starts_with(' ')) word.text.insert(0, " ");
      out.push_back(std::move(word));
    });
  }
  if (flag(stage, "use_regex", true)) {
    const Regex words(R"('(?:[stmd]|re|ve|ll)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)");
    stages_.emplace_back(Splitter(words, Behavior::kIsolated));
  }
  stages_.emplace_back([](const Word& word, std::vector<Word>& out) {
    out.push_back({to_byte_alphabet(word.text), word.is_first});
  });
}

void PreTokenizer::add_metaspace(JsonValue stage) {
  const std::string mark = replacement_in(stage["replacement"]);
  stages_.emplace_back([mark, scheme = prepend_scheme(stage), space = Regex(" ")](
                           Word word, std::vector<Word>& out) {
    word.text = space.replace_all(word.text, mark);
    const bool prepends = scheme == "always" || (scheme == "first" && word.is_first);
    if (prepends && !word.text.starts_with(mark)) word.text.insert(0, mark);
    out.push_back(std::move(word));
  });
  if (flag(stage, "split", true))
    stages_.emplace_back(Splitter(Regex::literal(mark), Behavior::kWithNext));
}

std::vector<Word> PreTokenizer::split(Word text) const {
  const size_t original = text.text.size();
  std::vector<Word> words = {std::move(text)};
  const auto is_empty = [](const Word& word) { return word.text.empty(); };
  std::erase_if(words, is_empty);
  for (const Stage& stage : stages_) {
    std::vector<Word> next;
    for (Word& word : words) stage(std::move(word), next);
    std::erase_if(next, is_empty);
    words = std::move(next);
    size_t bytes = 0;
    for (const Word& word : words) bytes += word.text.size();
    check_growth(original, bytes);
  }
  return words;
}

}  // namespace rushlight::tasks
