#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "compiler/lower/lowered.h"

namespace rushlight {

/// Where a weight's bytes are in the file.
struct SegmentRecord {
  uint64_t offset = 0;
  uint64_t size = 0;
  uint64_t checksum = 0;
};

/// A plan, and the segments that it needs.
struct PlanSegments {
  const LoweredProgram* plan = nullptr;
  /// Its weight i is its segment i.
  size_t count = 0;
  /// For each state, the segment of its initial value, or -1 for zeros.
  std::vector<int> states;
};

/// The FlatBuffer of a planned program. Its size does not depend on where the segments go, so it is
/// built first and they are filled in once they have been written.
class ProgramTable {
 public:
  /// The program, and then its plan for the CPU if it has one.
  explicit ProgramTable(std::span<const PlanSegments> plans);

  /// `index` counts through the segments of all the plans.
  void set_segment(size_t index, const SegmentRecord& record);
  std::span<const std::byte> bytes() const { return bytes_; }

 private:
  std::vector<std::byte> bytes_;
  std::vector<size_t> segment_places_;
};

}  // namespace rushlight
