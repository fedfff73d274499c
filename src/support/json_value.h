// JSON as Python writes it: 64-bit integers are exact, and NaN and Infinity may appear bare.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace rushlight {

/// A value in a JsonDocument, which must outlive it. Reading it as the wrong kind throws an Error
/// that gives its path in the document.
class JsonValue {
 public:
  enum class Kind : uint8_t { kNull, kBoolean, kInteger, kReal, kString, kArray, kObject };

  /// A document is an array of these, with each value followed by its descendants.
  struct Entry {
    const char* key = nullptr;
    union {
      int64_t integer = 0;
      double real;
      const char* text;
    };
    uint32_t key_size = 0;
    uint32_t size = 0;    ///< Bytes of a string, or children of a container.
    uint32_t extent = 1;  ///< Entries that it and its descendants take.
    Kind kind = Kind::kNull;
  };

  struct Iterator {
    const Entry* root;
    const Entry* entry;

    JsonValue operator*() const { return {root, entry}; }
    void operator++() { entry += entry->extent; }
    bool operator==(const Iterator&) const = default;
  };

  JsonValue(const Entry* root, const Entry* entry) : root_(root), entry_(entry) {}

  Kind kind() const { return entry_->kind; }
  /// Its name in the enclosing object.
  std::string_view key() const { return {entry_->key, entry_->key_size}; }

  bool boolean() const;
  int64_t integer() const;
  /// Also accepts an integer, and the strings "NaN", "Infinity" and "-Infinity".
  double real() const;
  std::string_view string() const;

  /// The children of an array or object.
  size_t size() const;
  Iterator begin() const;
  Iterator end() const { return {root_, entry_ + entry_->extent}; }
  /// Takes time linear in `index`.
  JsonValue at(size_t index) const;

  /// Lookups take time linear in the object's size. `find` treats a null member as absent.
  JsonValue operator[](std::string_view name) const;
  std::optional<JsonValue> find(std::string_view name) const;
  /// The only member of an object that encodes a union; its key is the tag.
  JsonValue alternative() const;

  /// The value as JSON text.
  std::string dump() const;
  /// Throws Error with the value's path and `problem`.
  [[noreturn]] void reject(std::string_view problem) const;

 private:
  void expect(Kind kind) const;

  const Entry* root_;
  const Entry* entry_;
};

class JsonDocument {
 public:
  /// Copies what it needs of `text`. Throws Error.
  explicit JsonDocument(std::string_view text);
  ~JsonDocument();

  JsonValue root() const;

 private:
  class Parser;
  std::unique_ptr<Parser> parser_;
};

/// The value of "NaN", "Infinity" or "-Infinity".
std::optional<double> non_finite_named(std::string_view name);

std::string json_string(std::string_view text);
/// Has a point or an exponent, or is Infinity, -Infinity or NaN.
std::string json_real(double value);

}  // namespace rushlight
