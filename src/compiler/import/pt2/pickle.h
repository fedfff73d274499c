// Parses Python's pickle format without running any of it.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace rushlight::pt2 {

/// What a pickle says to build. Values may be shared, and may form cycles.
struct PickleValue {
  enum class Kind : uint8_t {
    kNone,
    kBoolean,       ///< `integer`.
    kInteger,       ///< `integer`.
    kReal,          ///< `real`.
    kString,        ///< `text`; also bytes.
    kGlobal,        ///< `text` is its qualified name.
    kSequence,      ///< A tuple, list or set of `items`.
    kDict,          ///< `entries`.
    kObject,        ///< A call, never made, of the global named `text` on `items`.
    kPersistentId,  ///< `items`, which name something outside the pickle.
    kOther,         ///< An integer beyond 64 bits.
  };

  Kind kind = Kind::kNone;
  int64_t integer = 0;
  double real = 0;
  std::string_view text;
  std::vector<const PickleValue*> items;
  /// Of a dict, or of an object that is one, such as an OrderedDict.
  std::vector<std::pair<const PickleValue*, const PickleValue*>> entries;
  /// An object's attributes, or null.
  const PickleValue* state = nullptr;

  /// Throws Error if there is no such item.
  const PickleValue& item(size_t index) const;
  /// Throws Error if it is not an integer.
  int64_t as_integer() const;
};

class Pickle {
 public:
  /// Reads protocols 2 to 5. `bytes` must outlive it. Throws Error.
  explicit Pickle(std::string_view bytes);
  Pickle(const Pickle&) = delete;
  Pickle& operator=(const Pickle&) = delete;

  const PickleValue& root() const { return *root_; }

 private:
  class Machine;

  std::deque<PickleValue> values_;
  std::deque<std::string> global_names_;
  const PickleValue* root_ = nullptr;
};

}  // namespace rushlight::pt2
