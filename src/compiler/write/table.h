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

/// The FlatBuffer of a planned program. Its size does not depend on where the segments go, so it is
/// built first and they are filled in once they have been written.
class ProgramTable {
 public:
  /// Weight i is segment i. `state_segments` gives each state's initial value, or -1 for zeros.
  ProgramTable(const LoweredProgram& program, size_t segment_count,
               std::span<const int> state_segments);

  void set_segment(size_t index, const SegmentRecord& record);
  std::span<const std::byte> bytes() const { return bytes_; }

 private:
  std::vector<std::byte> bytes_;
  size_t segments_at_ = 0;
};

}  // namespace rushlight
