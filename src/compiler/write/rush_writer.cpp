#include "compiler/write/rush_writer.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/checksum.h"
#include "compiler/ir/rows.h"
#include "compiler/write/huge_page_writer.h"
#include "compiler/write/segment_writer.h"

namespace rushlight {
namespace {

constexpr int64_t kMaxHeapBytes = int64_t{512} << 20;

class RushWriter {
 public:
  explicit RushWriter(const LoweredProgram& program) : table_(add_plans(program)) {}

  /// If no two segments turn out to be equal.
  int64_t largest_size() const {
    auto size = static_cast<int64_t>(sizeof(FileHeader) + table_.bytes().size());
    for (const Weight& weight : segments_)
      size = round_up<int64_t>(size, kAlignment) + stored_size(weight);
    return size;
  }

  /// Returns the size of the file.
  template <class Image>
  uint64_t write(Image& image) {
    SegmentWriter writer(image, sizeof(FileHeader) + table_.bytes().size());
    for (size_t i = 0; i < segments_.size(); ++i) table_.set_segment(i, writer.write(segments_[i]));
    const FileHeader header = {.program_size = static_cast<uint32_t>(table_.bytes().size()),
                               .program_checksum = checksum(table_.bytes()),
                               .file_size = writer.end()};
    image.write_at(0, std::as_bytes(std::span(&header, 1)));
    image.write_at(sizeof(header), table_.bytes());
    return header.file_size;
  }

  void write_pages(AtomicFile& file) {
    HugePageWriter pages(file);
    pages.finish(write(pages));
  }

 private:
  std::vector<PlanSegments> add_plans(const LoweredProgram& program) {
    std::vector<PlanSegments> plans;
    for (const auto* plan = &program; plan != nullptr; plan = plan->cpu_plan.get()) {
      PlanSegments& added = plans.emplace_back(PlanSegments{plan, plan->weights.size()});
      segments_.insert(segments_.end(), plan->weights.begin(), plan->weights.end());
      for (const State& state : plan->states) {
        const bool is_stored = !is_all_zeros(state.initial);
        added.states.push_back(is_stored ? static_cast<int>(added.count++) : -1);
        if (is_stored) segments_.push_back({state.initial});
      }
    }
    return plans;
  }

  std::vector<Weight> segments_;
  ProgramTable table_;
};

}  // namespace

void write_rush_file(const LoweredProgram& program, AtomicFile& file) {
  RushWriter(program).write_pages(file);
}

SharedBytes write_rush_bytes(const LoweredProgram& program) {
  RushWriter writer(program);
  const int64_t size = writer.largest_size();
  if (size > kMaxHeapBytes) {
    AtomicFile file = AtomicFile::scratch();
    writer.write_pages(file);
    return file.map();
  }
  MemoryImage image(size);
  return image.first(writer.write(image));
}

}  // namespace rushlight
