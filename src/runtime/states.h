// A session's state: the memory that lasts from call to call, on the host or on the device.
#pragma once

#include <span>
#include <string_view>

#include "base/array.h"
#include "format/schema.h"
#include "runtime/accelerator.h"

namespace rushlight {

class States {
 public:
  /// `identity` tells this program's saved states from another's.
  States(const schema::Program& root, uint64_t identity, Allocator& allocator,
         Accelerator* accelerator)
      : root_(root),
        identity_(identity),
        allocator_(allocator),
        accelerator_(accelerator),
        held_(allocator) {}

  /// What it allocates for a state beside that state's own bytes, at most.
  static constexpr size_t kBytesForEach = sizeof(Block) + 2 * sizeof(int64_t);

  /// Call it once, first. A state that grows gets no memory yet, if the allocator lets it grow.
  Status prepare();
  /// Empty for a state on the device.
  std::span<std::byte> bytes(uint32_t state) const {
    return {held_[state].block.data(), held_[state].block.capacity()};
  }

  /// Makes a state that grows hold at least `rows` rows, or all that it has. Sets `rows` to how
  /// many it then holds.
  Status grow(uint32_t state, int64_t& rows) {
    if (rows > held_[state].rows) RUSHLIGHT_TRY(enlarge(state, with_headroom(state, rows)));
    rows = held_[state].rows;
    return {};
  }

  // These are as Session's.
  size_t saved_size(std::string_view prefix) const;
  Status save(std::span<std::byte> to, std::string_view prefix) const;
  Status restore(std::span<const std::byte> saved);

 private:
  struct Held {
    explicit Held(Allocator& allocator) : block(allocator) {}

    Block block;
    int64_t rows = 0;  // A state that does not grow is one row.
  };
  static_assert(sizeof(Held) <= kBytesForEach);
  struct Entry;

  const schema::State& record(uint32_t state) const { return *root_.states()->Get(state); }
  bool is_saved(uint32_t state, std::string_view prefix) const;
  int64_t with_headroom(uint32_t state, int64_t rows) const;
  Status enlarge(uint32_t state, int64_t rows);
  Status restore(const Entry& entry, const std::byte* from);

  const schema::Program& root_;
  uint64_t identity_;
  Allocator& allocator_;
  Accelerator* accelerator_;
  Array<Held> held_;
};

}  // namespace rushlight
