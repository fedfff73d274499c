// The shape of a module's arguments or result: PyTorch's pytree specification.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/json_value.h"

namespace rushlight::aten {

struct TreeSpec {
  /// kNone is a field of a dataclass that was None, which PyTorch does not count as a leaf.
  enum class Kind : uint8_t { kLeaf, kNone, kTuple, kList, kDict, kNamedTuple };

  struct Key {
    std::string text;  ///< A string's contents; the JSON of any other key.
    bool is_string = true;

    bool operator==(const Key&) const = default;
  };

  Kind kind = Kind::kLeaf;
  size_t leaf = 0;        ///< A leaf's place among all the leaves.
  std::string type;       ///< The class's qualified name.
  std::vector<Key> keys;  ///< For a dict or a named tuple, one for each child.
  std::vector<TreeSpec> children;

  /// Null if it has no such key.
  const TreeSpec* find(const Key& key) const;
};

/// Parses an `in_spec` or `out_spec`, and adds the number of its leaves to `leaf_count`.
TreeSpec parse_tree_spec(std::string_view text, size_t& leaf_count,
                         std::optional<JsonValue> namedtuple_fields = std::nullopt);

}  // namespace rushlight::aten
