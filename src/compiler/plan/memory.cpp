#include "compiler/plan/memory.h"

#include <map>
#include <tuple>
#include <unordered_map>

#include "compiler/plan/packing.h"
#include "support/error.h"

namespace rushlight {
namespace {

constexpr int kTopLevel = -1;

// When each buffer is in use, and how the regions nest.
class Timeline {
 public:
  explicit Timeline(const LoweredMethod& method) : spans_(method.buffers.size(), {-1, -1}) {
    std::vector<Region> open;
    for (const Statement& statement : method.statements) {
      const auto now = static_cast<int>(parents_.size());
      parents_.push_back(open.empty() ? kTopLevel : open.back().start);
      const bool joins = now > 0 && is_device_work(method.statements[now - 1]);
      partition_starts_.push_back(joins ? partition_starts_.back() : now);
      for (const Placement* place : places_in(statement)) touch(place->buffer, now, open);
      if (const auto* read = std::get_if<Read>(&statement)) reads_[read->symbol.stage()] = now;
      const bool is_loop = std::holds_alternative<Loop>(statement);
      if (is_loop || std::holds_alternative<If>(statement)) open.push_back({now, is_loop});
      if (std::holds_alternative<End>(statement)) {
        const Region closed = std::move(open.back());
        open.pop_back();
        for (const int buffer : closed.outer_buffers) touch(buffer, now, open);
      }
    }
    partition_starts_.push_back(static_cast<int>(parents_.size()));
    parents_.push_back(kTopLevel);
    for (const Placement& result : method.results)
      touch(result.buffer, static_cast<int>(method.statements.size()), open);
  }

  /// `first` is -1 for a buffer that nothing uses.
  const Lifetime& of(int buffer) const { return spans_[buffer]; }

  /// The last statement up to `use` that is outside any partition, and runs whenever the size of
  /// `stage` has been read.
  int hoisted(int use, int stage) const {
    const int level = stage == 0 ? kTopLevel : parents_[reads_.at(stage)];
    while (parents_[use] != level && parents_[use] != kTopLevel) use = parents_[use];
    return partition_starts_[use];
  }

 private:
  struct Region {
    int start;
    bool is_loop;
    std::vector<int> outer_buffers;  // A later iteration reads them again, so they last to its end.
  };

  static std::vector<const Placement*> places_in(const Statement& statement) {
    if (const auto* read = std::get_if<Read>(&statement)) return {&read->scalar};
    if (const auto* exit = std::get_if<ExitUnless>(&statement)) return {&exit->condition};
    if (const auto* transfer = std::get_if<Transfer>(&statement))
      return {&transfer->host, &transfer->device};
    std::vector<const Placement*> places;
    if (const auto* step = std::get_if<Step>(&statement)) {
      for (const Placement& input : step->inputs) places.push_back(&input);
      for (const Placement& output : step->outputs) places.push_back(&output);
    }
    return places;
  }

  void touch(int buffer, int now, std::vector<Region>& open) {
    Lifetime& span = spans_[buffer];
    if (span.first < 0) span.first = now;
    span.last = now;
    for (Region& region : open) {
      if (region.is_loop && span.first < region.start)
        return region.outer_buffers.push_back(buffer);
    }
  }

  std::vector<Lifetime> spans_;
  std::vector<int> parents_;  // For each statement, the start of the region around it.
  std::vector<int> partition_starts_;
  std::unordered_map<int, int> reads_;
};

// Defines symbols for long offset expressions, which arise when many dynamic buffers are stacked.
class Abbreviations {
 public:
  Abbreviations(int pool, std::vector<Statement>& definitions)
      : pool_(pool), definitions_(definitions) {}

  SymInt shorten(const SymInt& value) {
    constexpr int kMaxDepth = 8;
    constexpr size_t kMaxInlineMonomials = 8;
    if (value.depth() <= kMaxDepth && value.monomials().size() <= kMaxInlineMonomials) return value;
    const auto [entry, is_new] = names_.try_emplace(value);
    if (is_new) {
      entry->second = SymInt(Symbol{fmt::format("a{}_{}", pool_, names_.size()),
                                    {0, INT64_MAX},
                                    value.example(),
                                    value.stage()});
      definitions_.emplace_back(Define{entry->second, value});
    }
    return entry->second;
  }

 private:
  int pool_;
  std::vector<Statement>& definitions_;
  std::unordered_map<SymInt, SymInt> names_;
};

// Buffers can share memory if they agree in this. The stage comes first.
auto pool_of(const Buffer& buffer) {
  return std::tuple(buffer.bytes.stage(), buffer.is_on_device, buffer.storage, buffer.pages,
                    buffer.max_pages);
}

void note_live_bytes(LoweredMethod& method, const Timeline& timeline) {
  std::vector<int64_t> changes(method.statements.size() + 2);
  for (int i = 0; i < std::ssize(method.buffers); ++i) {
    const Lifetime& span = timeline.of(i);
    if (method.buffers[i].space != Buffer::Space::kArena || span.first < 0) continue;
    changes[span.first] += method.buffers[i].bytes.example();
    changes[span.last + 1] -= method.buffers[i].bytes.example();
  }
  int64_t live = 0;
  for (size_t now = 0; now < method.statements.size(); ++now) {
    live += changes[now];
    if (auto* step = std::get_if<Step>(&method.statements[now])) step->live_bytes = live;
  }
}

}  // namespace

void plan_memory(LoweredMethod& method) {
  const Timeline timeline(method);
  std::map<decltype(pool_of({})), std::vector<int>> pools;
  for (int i = 0; i < std::ssize(method.buffers); ++i) {
    const Buffer& buffer = method.buffers[i];
    if (buffer.space == Buffer::Space::kArena && timeline.of(i).first >= 0)
      pools[pool_of(buffer)].push_back(i);
  }

  std::vector<std::vector<Statement>> inserted(method.statements.size() + 1);
  SymInt example_bytes;
  int pool_count = 0;
  int slot_count = 0;
  for (const auto& [pool, members] : pools) {
    std::vector<Lifetime> lifetimes;
    int first_use = INT32_MAX;
    for (const int member : members) {
      lifetimes.push_back(
          {timeline.of(member).first, timeline.of(member).last, method.buffers[member].bytes});
      first_use = std::min(first_use, timeline.of(member).first);
    }
    std::vector<Statement>& prologue = inserted[timeline.hoisted(first_use, std::get<0>(pool))];
    Abbreviations names(pool_count++, prologue);
    const auto shorten = [&](const SymInt& value) { return names.shorten(value); };

    if (method.buffers[members[0]].is_on_device) {
      const Slots slots = assign_slots(lifetimes, shorten);
      std::vector<bool> is_reserved(slots.bytes.size());
      for (size_t i = 0; i < members.size(); ++i) {
        const size_t slot = slots.of_buffer[i];
        method.buffers[members[i]].block = slot_count + static_cast<int>(slot);
        if (is_reserved[slot]) continue;
        is_reserved[slot] = true;
        prologue.emplace_back(ReserveSlot{members[i], slots.bytes[slot]});
        example_bytes = example_bytes + slots.bytes[slot].example();
      }
      slot_count += static_cast<int>(slots.bytes.size());
      continue;
    }
    const int arena = method.arena_count++;
    const Packing packing = pack(lifetimes, shorten);
    prologue.emplace_back(Reserve{arena, packing.total});
    example_bytes = example_bytes + packing.total.example();
    for (size_t i = 0; i < members.size(); ++i) {
      method.buffers[members[i]].block = arena;
      method.buffers[members[i]].offset = packing.offsets[i];
    }
  }
  method.example_arena_bytes = example_bytes.value();
  note_live_bytes(method, timeline);

  std::vector<Statement> statements;
  statements.reserve(method.statements.size() + pools.size());
  for (size_t i = 0; i < inserted.size(); ++i) {
    std::ranges::move(inserted[i], std::back_inserter(statements));
    if (i < method.statements.size()) statements.push_back(std::move(method.statements[i]));
  }
  method.statements = std::move(statements);
}

}  // namespace rushlight
