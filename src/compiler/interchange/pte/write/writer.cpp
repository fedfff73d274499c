#include "compiler/interchange/pte/write/writer.h"

#include <set>

#include "compiler/interchange/pte/write/legalize.h"
#include "compiler/interchange/pte/write/method.h"
#include "compiler/interchange/pte/write/table.h"
#include "compiler/interchange/schemas/executorch.h"
#include "compiler/write/huge_page_writer.h"
#include "compiler/write/segment_writer.h"
#include "support/error.h"

namespace rushlight::pte {
namespace {

void refuse_shared_state(const Module& module) {
  std::set<int> seen;
  for (const Method& method : module.methods) {
    for (const int state : method.states) {
      if (seen.insert(state).second) continue;
      fail(
          "ExecuTorch gives each method its own state, and these share '{}'; compile without "
          "sharing state, or write a .rush",
          module.states[state].name);
    }
  }
}

// Writes what follows the table, and notes where it lies.
class DataWriter {
 public:
  DataWriter(HugePageWriter& file, uint64_t start) : file_(file), start_(start), end_(start) {}

  DataLayout write(Contents& contents) {
    DataLayout layout;
    layout.constants = write_parts(contents.constants, layout);
    layout.initial_values = write_parts(contents.initial_values, layout);
    SegmentWriter weights(file_, end_);
    for (XnnpackBlob& blob : contents.blobs) {
      for (size_t i = 0; i < blob.weights.size(); ++i) {
        const SegmentRecord record = weights.write({blob.weights[i]});
        // ExecuTorch caches packed weights by name across programs, so a name is of the contents.
        const std::string name = fmt::format("{:016x}{:016x}", record.checksum, record.size);
        blob.set_name(i, name);
        if (layout.names.emplace(name, layout.segments.size()).second) add(record, layout);
      }
    }
    for (const XnnpackBlob& blob : contents.blobs) {
      layout.blobs.push_back(layout.segments.size());
      add(weights.write({vector_constant<uint8_t>(DType::kU8, blob.bytes)}), layout);
    }
    end_ = weights.end();
    return layout;
  }

  uint64_t end() const { return end_; }

 private:
  void add(const SegmentRecord& record, DataLayout& layout) const {
    layout.segments.emplace_back(record.offset - start_, record.size);
  }

  std::vector<uint64_t> write_parts(const std::vector<ConstantPtr>& parts, DataLayout& layout) {
    const uint64_t first = end_;
    SegmentWriter writer(file_, first);
    std::vector<uint64_t> offsets = {0};
    for (const ConstantPtr& part : parts) offsets.push_back(writer.write({part}).offset - first);
    end_ = round_up<uint64_t>(writer.end() + kOverread, kAlignment);
    file_.write_at(writer.end(), std::vector<std::byte>(end_ - writer.end()));
    add({first, end_ - first}, layout);
    return offsets;
  }

  HugePageWriter& file_;
  uint64_t start_;
  uint64_t end_;
};

// A layout with the largest possible number of entries, which bounds the real table's size.
DataLayout largest_layout(const Contents& contents) {
  DataLayout layout = {.constants = std::vector<uint64_t>(contents.constants.size() + 1),
                       .initial_values = std::vector<uint64_t>(contents.initial_values.size() + 1),
                       .blobs = std::vector<size_t>(contents.blobs.size())};
  for (const XnnpackBlob& blob : contents.blobs) {
    for (size_t i = 0; i < blob.weights.size(); ++i)
      layout.names.emplace(fmt::format("{:0{}x}", layout.names.size(), kNameLength), 0);
  }
  layout.segments.resize(2 + layout.names.size() + layout.blobs.size());
  return layout;
}

}  // namespace

void write_file(const Module& module, bool uses_xnnpack, const PassOptions& options,
                AtomicFile& file) {
  refuse_shared_state(module);
  Contents contents;
  for (Method method : module.methods) {
    with_context(fmt::format("cannot write method '{}' for ExecuTorch", method.name), [&] {
      method.graph = legalize(method.graph, uses_xnnpack ? &contents.blobs : nullptr, options);
      contents.methods.push_back(assemble(method, module.states, contents));
    });
  }

  // Segments start on a page, for ExecuTorch's loader that maps them.
  constexpr uint64_t kPageBytes = 4096;
  executorch::ProgramHeader header;
  header.segments_start = round_up<uint64_t>(
      table_of(contents, largest_layout(contents)).size() + sizeof(header) + kAlignment,
      kPageBytes);
  HugePageWriter pages(file);
  DataWriter data(pages, header.segments_start);
  std::vector<std::byte> table = table_of(contents, data.write(contents));

  header.table_size = table.size() + sizeof(header);
  header.segments_size = data.end() - header.segments_start;
  const auto inserted = std::as_bytes(std::span(&header, 1));
  table.insert(table.begin() + executorch::kHeaderStart, inserted.begin(), inserted.end());
  flatbuffers::WriteScalar<uint32_t>(
      table.data(), flatbuffers::ReadScalar<uint32_t>(table.data()) + sizeof(header));
  pages.write_at(0, table);
  pages.finish(data.end());
}

}  // namespace rushlight::pte
