// The one file that includes simdjson, which is slow to compile. Only its On-Demand interface can
// read a bare NaN, and that reads forwards only, so the values are recorded for later lookups.
#include <algorithm>
#include <vector>

#include <simdjson.h>

#include "support/error.h"
#include "support/json_value.h"
#include "support/limits.h"

namespace rushlight {

namespace ondemand = simdjson::ondemand;

class JsonDocument::Parser {
 public:
  explicit Parser(std::string_view text) {
    // Brackets around the text spare a scalar document from being a special case.
    simdjson::padded_string padded(text.size() + 2);
    if (!padded.data()) fail("out of memory for {} bytes of JSON", text.size());
    padded.data()[0] = '[';
    *std::ranges::copy(text, padded.data() + 1).out = ']';
    start_ = position_ = padded.data() + 1;
    entries_.reserve(std::min(text.size() / kTypicalBytesPerValue, kMaxJsonValues));

    ondemand::document document;
    if (const auto error = parser_.iterate(padded).get(document)) {
      fail("malformed JSON: {}", simdjson::error_message(error));
    }
    size_t count = 0;
    for (auto item : checked(document.get_array())) {
      record(checked(item), {}, 0);
      ++count;
    }
    if (count != 1 || document.current_location().error() == simdjson::SUCCESS) {
      reject("expected exactly one value");
    }
  }

  JsonValue root() const { return {entries_.data(), entries_.data()}; }

 private:
  static constexpr size_t kTypicalBytesPerValue = 12;

  [[noreturn]] void reject(std::string_view problem) const {
    fail("malformed JSON near byte {}: {}", position_ - start_, problem);
  }

  template <class T>
  T checked(simdjson::simdjson_result<T> result) const {
    if (result.error()) reject(simdjson::error_message(result.error()));
    return std::move(result).value_unsafe();
  }

  void record(ondemand::value value, std::string_view key, int depth) {
    const std::string_view token = value.raw_json_token();
    position_ = token.data();
    if (depth > kMaxJsonDepth) reject("it is nested too deeply");

    const size_t index = entries_.size();
    if (index == kMaxJsonValues) fail("expected at most {} values of JSON, found more", index);
    entries_.emplace_back();
    JsonValue::Entry entry;
    entry.key = key.data();
    entry.key_size = key.size();
    if (token.starts_with('{')) {
      entry.kind = JsonValue::Kind::kObject;
      for (auto result : checked(value.get_object())) {
        ondemand::field field = checked(result);
        const std::string_view name = checked(field.unescaped_key());
        record(field.value(), name, depth + 1);
        ++entry.size;
      }
    } else if (token.starts_with('[')) {
      entry.kind = JsonValue::Kind::kArray;
      for (auto item : checked(value.get_array())) {
        record(checked(item), {}, depth + 1);
        ++entry.size;
      }
    } else if (token.starts_with('"')) {
      const std::string_view text = checked(value.get_string());
      entry.kind = JsonValue::Kind::kString;
      entry.text = text.data();
      entry.size = text.size();
    } else {
      read_scalar(value, token.substr(0, token.find_last_not_of(" \t\r\n") + 1), entry);
    }
    entry.extent = entries_.size() - index;
    entries_[index] = entry;
  }

  void read_scalar(ondemand::value value, std::string_view token, JsonValue::Entry& entry) const {
    if (token == "null") return;
    if (token == "true" || token == "false") {
      entry.kind = JsonValue::Kind::kBoolean;
      entry.integer = token == "true";
    } else if (const std::optional<double> non_finite = non_finite_named(token)) {
      entry.kind = JsonValue::Kind::kReal;
      entry.real = *non_finite;
    } else if (value.get_int64().get(entry.integer) == simdjson::SUCCESS) {
      entry.kind = JsonValue::Kind::kInteger;
    } else {
      entry.kind = JsonValue::Kind::kReal;
      entry.real = checked(value.get_double());
    }
  }

  ondemand::parser parser_;  // Holds the unescaped strings.
  std::vector<JsonValue::Entry> entries_;
  const char* start_;
  const char* position_;  // Of the latest value, for messages.
};

JsonDocument::JsonDocument(std::string_view text) : parser_(std::make_unique<Parser>(text)) {}
JsonDocument::~JsonDocument() = default;
JsonValue JsonDocument::root() const { return parser_->root(); }

}  // namespace rushlight
