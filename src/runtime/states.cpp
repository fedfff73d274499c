// What `save` writes is a checksum of the rest, and then for each state an Entry and its bytes.
#include "runtime/states.h"

#include <algorithm>
#include <cstring>

#include "base/arithmetic.h"
#include "base/checksum.h"
#include "format/state_layout.h"

namespace rushlight {
namespace {

constexpr size_t kChecksumBytes = sizeof(uint64_t);

Status no_memory_for(const schema::State& state, int64_t bytes) {
  return Status(ErrorCode::kOutOfMemory, "out of memory for the state '", text_of(state.name()),
                "' (", bytes, " bytes)");
}

// Each run keeps its rows, and the further ones are zeros.
void copy_runs(const StateLayout& layout, const std::byte* from, int64_t from_rows, std::byte* to,
               int64_t to_rows) {
  const int64_t kept = from_rows * layout.row_bytes;
  for (int64_t run = 0; run < layout.runs && layout.row_bytes > 0; ++run) {
    to = std::copy_n(from + run * kept, kept, to);
    to = std::fill_n(to, (to_rows - from_rows) * layout.row_bytes, std::byte{0});
  }
}

}  // namespace

struct States::Entry {
  uint64_t state;
  int64_t rows;
};

Status States::prepare() {
  if (!held_.create(root_.states()->size(), allocator_))
    return Status(ErrorCode::kOutOfMemory, "out of memory for the session's tables and state");
  for (uint32_t i = 0; i < root_.states()->size(); ++i) {
    const schema::State& state = record(i);
    if (state.rows() == 0 || !(state.is_on_device() || allocator_.reuses_memory()))
      RUSHLIGHT_TRY(enlarge(i, StateLayout(state).max_rows));
  }
  return {};
}

// Growing by half each time copies a row twice on average, and leaves at most a third unused.
int64_t States::with_headroom(uint32_t state, int64_t rows) const {
  constexpr int64_t kStep = 64;
  const int64_t most = StateLayout(record(state)).max_rows;
  return round_up(std::min(std::max(rows, held_[state].rows / 2 * 3), most), kStep);
}

Status States::enlarge(uint32_t state, int64_t rows) {
  const StateLayout layout(record(state));
  Held& held = held_[state];
  rows = std::min(rows, layout.max_rows);
  if (rows <= held.rows) return {};
  if (!record(state).is_on_device()) {
    Block larger(allocator_);
    if (!larger.reserve(static_cast<size_t>(layout.bytes(rows))))
      return no_memory_for(record(state), layout.bytes(rows));
    copy_runs(layout, held.block.data(), held.rows, larger.data(), rows);
    held.block = std::move(larger);
  } else if (accelerator_ != nullptr) {
    RUSHLIGHT_TRY(accelerator_->grow_state(state, rows));
  }
  held.rows = rows;
  return {};
}

bool States::is_saved(uint32_t state, std::string_view prefix) const {
  return text_of(record(state).name()).starts_with(prefix) &&
         (accelerator_ != nullptr || !record(state).is_on_device());
}

size_t States::saved_size(std::string_view prefix) const {
  size_t size = kChecksumBytes;
  for (uint32_t i = 0; i < root_.states()->size(); ++i) {
    if (is_saved(i, prefix))
      size += sizeof(Entry) + static_cast<size_t>(StateLayout(record(i)).bytes(held_[i].rows));
  }
  return size;
}

Status States::save(std::span<std::byte> to, std::string_view prefix) const {
  if (to.size() != saved_size(prefix)) {
    return Status(ErrorCode::kInvalidArgument, "expected a buffer of ", saved_size(prefix),
                  " bytes for the state, found one of ", to.size());
  }
  std::byte* next = to.data() + kChecksumBytes;
  for (uint32_t i = 0; i < root_.states()->size(); ++i) {
    if (!is_saved(i, prefix)) continue;
    const Entry entry = {i, held_[i].rows};
    std::memcpy(next, &entry, sizeof(entry));
    const std::span contents(next + sizeof(entry),
                             static_cast<size_t>(StateLayout(record(i)).bytes(entry.rows)));
    if (record(i).is_on_device()) {
      RUSHLIGHT_TRY(accelerator_->read_state(i, contents));
    } else {
      std::ranges::copy(bytes(i), contents.begin());
    }
    next = contents.data() + contents.size();
  }
  const uint64_t digest = checksum(to.subspan(kChecksumBytes), identity_);
  std::memcpy(to.data(), &digest, kChecksumBytes);
  return {};
}

Status States::restore(const Entry& entry, const std::byte* from) {
  const auto state = static_cast<uint32_t>(entry.state);
  const StateLayout layout(record(state));
  const int64_t rows = held_[state].rows;
  if (!record(state).is_on_device()) {
    copy_runs(layout, from, entry.rows, bytes(state).data(), rows);
    return {};
  }
  Block whole(allocator_);
  if (!whole.reserve(static_cast<size_t>(layout.bytes(rows))))
    return no_memory_for(record(state), layout.bytes(rows));
  copy_runs(layout, from, entry.rows, whole.data(), rows);
  return accelerator_->write_state(state, {whole.data(), whole.capacity()});
}

Status States::restore(std::span<const std::byte> saved) {
  const auto refusal = [] {
    return Status(ErrorCode::kInvalidArgument,
                  "expected a state that was saved from this model on this kind of device, found "
                  "another's or a damaged one");
  };
  if (saved.size() < kChecksumBytes) return refusal();
  const uint64_t digest = checksum(saved.subspan(kChecksumBytes), identity_);
  if (std::memcmp(saved.data(), &digest, kChecksumBytes) != 0) return refusal();
  // The first pass checks and allocates, so that a failure there leaves every value as it was.
  for (const bool writes : {false, true}) {
    for (std::span rest = saved.subspan(kChecksumBytes); !rest.empty();) {
      Entry entry{};
      if (rest.size() < sizeof(entry)) return refusal();
      std::memcpy(&entry, rest.data(), sizeof(entry));
      rest = rest.subspan(sizeof(entry));
      const auto state = static_cast<uint32_t>(entry.state);
      if (entry.state >= root_.states()->size() || !is_saved(state, {})) return refusal();
      const StateLayout layout(record(state));
      if (entry.rows < 0 || entry.rows > layout.max_rows ||
          layout.bytes(entry.rows) > std::ssize(rest)) {
        return refusal();
      }
      RUSHLIGHT_TRY(writes ? restore(entry, rest.data()) : enlarge(state, entry.rows));
      rest = rest.subspan(static_cast<size_t>(layout.bytes(entry.rows)));
    }
  }
  return {};
}

}  // namespace rushlight
