#include "compiler/interchange/pte/read/container.h"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "compiler/interchange/pte/read/calls.h"
#include "compiler/interchange/schemas/executorch.h"
#include "compiler/ir/nibbles.h"
#include "compiler/ir/rows.h"
#include "support/bytes.h"

namespace rushlight::pte {
namespace {

namespace fs = std::filesystem;
using executorch::kHeaderStart;

bool has_at(const SharedBytes& file, size_t offset, std::string_view text) {
  return file.bytes.size() >= offset + text.size() &&
         std::memcmp(&file.bytes[offset], text.data(), text.size()) == 0;
}

template <class Header>
Header header_at(const SharedBytes& file, size_t offset, size_t least = sizeof(Header)) {
  Header header;
  const SharedBytes bytes = Container::part_of(file, offset, least, "its header");
  std::memcpy(static_cast<void*>(&header), bytes.bytes.data(), least);
  return header;
}

SharedBytes rest_of(const SharedBytes& whole, uint64_t offset, std::string_view what) {
  const uint64_t size = whole.bytes.size() - std::min<uint64_t>(offset, whole.bytes.size());
  return Container::part_of(whole, offset, size, what);
}

SharedBytes segment_in(const auto& root, const SharedBytes& segments, int64_t index) {
  const pte_schema::Segment& segment = *item_at(root.segments(), index, "a segment");
  if (segment.size() == 0) return {{}, segments.owner};
  return Container::part_of(segments, segment.offset(), segment.size(), "a segment");
}

std::string type_of(const auto& tensor) {
  return fmt::format("{} [{}] in the order [{}]", name_of(dtype_numbered(tensor.dtype())),
                     fmt::join(numbers_in<int>(tensor.sizes()), ", "),
                     fmt::join(numbers_in<int>(tensor.order()), ", "));
}

// Checks every segment, so that a file that is cut off is refused whatever is read of it.
void add_named(const auto& root, const SharedBytes& segments, Container::NamedData& named) {
  for (size_t i = 0; i < length_of(root.segments()); ++i) segment_in(root, segments, i);
  for (const auto* entry : tables_in(root.named_segments()))
    named.try_emplace(string_in(entry->name()), segment_in(root, segments, entry->segment()),
                      entry->layout());
}

void add_data_file(const fs::path& path, Container::NamedData& named) {
  const SharedBytes file = map_file(path);
  with_context(path.string(), [&] {
    if (!has_at(file, 4, "FT01FH01")) fail("expected a .ptd file, found one with no such header");
    const auto header = header_at<executorch::DataFileHeader>(file, kHeaderStart);
    Container::part_of(file, header.table_start, header.table_size, "its table");
    const SharedBytes segments =
        header.segments_size == 0
            ? SharedBytes{{}, file.owner}
            : Container::part_of(file, header.segments_start, header.segments_size, "its data");
    add_named(verified_root<pte_schema::DataFile>(file, "its table"), segments, named);
  });
}

}  // namespace

// Weights are found by name, and another model's may have the same names. So a file is taken only
// if it is named after the program, or is the only one there.
std::optional<fs::path> data_file_beside(const fs::path& program) {
  std::error_code unreadable;
  fs::path namesake = fs::path(program).replace_extension(".ptd");
  if (fs::is_regular_file(namesake, unreadable)) return namesake;
  std::vector<fs::path> found;
  const fs::path folder = program.has_parent_path() ? program.parent_path() : ".";
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, unreadable)) {
    const bool has_own_program =
        fs::exists(fs::path(entry.path()).replace_extension(".pte"), unreadable);
    if (entry.path().extension() == ".ptd" && !has_own_program) found.push_back(entry.path());
  }
  return found.size() == 1 ? std::optional(found[0]) : std::nullopt;
}

Container::Container(const SharedBytes& file, fs::path path, std::span<const fs::path> data_files)
    : file_(aligned(file, 8)), path_(std::move(path)), has_looked_beside_(!data_files.empty()) {
  if (!has_at(file_, 4, executorch::kProgramMagic))
    fail("expected an ExecuTorch program of format ET12, found another; update Rushlight");
  SharedBytes table = file_;
  if (has_at(file_, kHeaderStart, "eh00")) {
    const auto header = header_at<executorch::ProgramHeader>(
        file_, kHeaderStart, offsetof(executorch::ProgramHeader, segments_size));
    table = part_of(file_, 0, header.table_size, "its table");
    segments_ = rest_of(file_, std::min<uint64_t>(header.segments_start, file_.bytes.size()), "");
  }
  program_ = &verified_root<pte_schema::Program>(table, "its table");
  if (program_->version() != 0)
    fail("expected schema version 0, found {}; update Rushlight", program_->version());
  add_named(*program_, segments_, named_);
  for (const fs::path& data_file : data_files) add_data_file(data_file, named_);
}

SharedBytes Container::part_of(const SharedBytes& whole, uint64_t offset, uint64_t size,
                               std::string_view what) {
  if (offset > whole.bytes.size() || size > whole.bytes.size() - offset) {
    fail("the file is cut off or damaged: {} has {} bytes from {}, of the {} that are there", what,
         size, offset, whole.bytes.size());
  }
  return {whole.bytes.subspan(offset, size), whole.owner};
}

SharedBytes Container::inside(const SharedBytes& owner, const flatbuffers::Vector<uint8_t>* bytes) {
  if (bytes == nullptr) return {};
  return {std::as_bytes(std::span(bytes->data(), bytes->size())), owner.owner};
}

SharedBytes Container::segment(int64_t index) const {
  return segment_in(*program_, segments_, index);
}

const Container::Named& Container::named(const std::string& name) const {
  if (!named_.contains(name) && !std::exchange(has_looked_beside_, true)) {
    if (const auto found = data_file_beside(path_)) add_data_file(*found, named_);
  }
  const auto found = named_.find(name);
  if (found != named_.end()) return found->second;
  fail(
      "the weight '{}' is not in the file; put the .ptd that holds it beside the .pte under the "
      "same name, or give it with --data",
      name);
}

SharedBytes Container::contents_of(const pte_schema::Tensor& tensor) const {
  const pte_schema::TensorOrigin* origin = tensor.origin();
  if (origin != nullptr && origin->is_external()) {
    const auto& [bytes, layout] = named(string_in(origin->name()));
    if (layout != nullptr && type_of(*layout) != type_of(tensor)) {
      fail(
          "the weight '{}': expected {}, found {} in the .ptd; give the one that was written with "
          "this program",
          string_in(origin->name()), type_of(tensor), type_of(*layout));
    }
    return bytes;
  }
  const pte_schema::SegmentParts* parts = program_->constants();
  if (tensor.allocation() != nullptr) {
    const auto index = static_cast<int64_t>(origin != nullptr ? origin->initial_segment() : 0);
    parts = item_at(program_->initial_values(), index, "a segment of initial values");
  } else if (parts == nullptr || length_of(parts->offsets()) == 0) {
    return inside(file_,
                  item_at(program_->inline_constants(), tensor.data(), "a constant")->data());
  }
  const std::vector<uint64_t> offsets = numbers_in<uint64_t>(parts->offsets());
  if (tensor.data() >= offsets.size()) fail_damaged("a constant has no place");
  return rest_of(segment(parts->segment()), offsets[tensor.data()], "a constant");
}

Blob Container::blob_of(const pte_schema::Delegate& delegate, std::string_view magic) const {
  const pte_schema::BlobPlace& place = need(delegate.blob(), "a delegate's blob");
  const SharedBytes whole =
      place.is_segment()
          ? segment(place.index())
          : inside(file_, item_at(program_->blobs(), place.index(), "a blob")->data());
  if (!has_at(whole, 4, magic)) return {aligned(whole, 8)};
  const auto header = header_at<executorch::BlobHeader>(whole, 0);
  return {aligned(part_of(whole, header.table_start, header.table_size, "a delegate's table"), 8),
          header.data_size == 0
              ? SharedBytes()
              : part_of(whole, header.data_start, header.data_size, "a delegate's data")};
}

int64_t checked_byte_count(DType dtype, std::span<const int64_t> shape) {
  constexpr int64_t kMaxBytes = int64_t{1} << 40;
  if (shape.size() > kMaxRank)
    fail("a tensor has {} dimensions; expected at most {}", shape.size(), kMaxRank);
  int64_t bytes = size_of(dtype);
  for (const int64_t size : shape) {
    if (size < 0 || std::max<int64_t>(size, 1) > kMaxBytes / bytes)
      fail_damaged("a tensor's sizes are negative or too large");
    bytes *= std::max<int64_t>(size, 1);
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : bytes;
}

ConstantPtr constant_in(const SharedBytes& bytes, DType dtype, std::span<const int64_t> shape) {
  const SharedBytes own = aligned(
      Container::part_of(bytes, 0, checked_byte_count(dtype, shape), "a weight"), size_of(dtype));
  return stored_constant({TensorView::dense(own.bytes.data(), dtype, shape), own.owner});
}

ConstantPtr unpacked_nibbles(const ConstantPtr& bytes, int64_t width, bool is_high_first) {
  if (bytes->shape().size() != 2 || size_of(bytes->dtype()) != 1 || bytes->byte_count() == 0 ||
      width < 1 || width > 2 * bytes->shape()[1]) {
    fail("expected 4-bit weights in rows of at least {} values", width);
  }
  const auto unpack_row = [=](int64_t, const void* from, void* to) {
    for (int64_t i = 0; i < width; ++i) {
      const int byte = static_cast<const uint8_t*>(from)[i / 2];
      const bool is_high = (i % 2 == 0) == is_high_first;
      static_cast<int8_t*>(to)[i] = static_cast<int8_t>((is_high ? byte >> 4 : byte & 15) - 8);
    }
  };
  return as_nibbles(map_rows(bytes, DType::kI8, {bytes->shape()[0], width}, unpack_row));
}

}  // namespace rushlight::pte
