// The part of a Program that reads the file's segments, which are its weights and attachments.
#include "base/checksum.h"
#include "format/header.h"
#include "format/schema.h"
#include "runtime/file_monitor.h"
#include "rushlight/program.h"

namespace rushlight {
namespace {

// Of all the plans of a valid file, without those that share the bytes of an earlier one.
void for_each_segment(std::span<const std::byte> file, const auto& visit) {
  uint64_t end = 0;
  for (const schema::Program* plan = schema::GetProgram(&file[sizeof(FileHeader)]); plan != nullptr;
       plan = plan->cpu_plan()) {
    for (const schema::Segment* segment : *plan->segments()) {
      if (segment->offset() < end) continue;
      visit(*segment);
      end = segment->offset() + segment->size();
    }
  }
}

std::span<const std::byte> bytes_of(std::span<const std::byte> file,
                                    const schema::Segment& segment) {
  return file.subspan(static_cast<size_t>(segment.offset()), static_cast<size_t>(segment.size()));
}

Status verify(std::span<const std::byte> file, const schema::Segment& segment,
              std::string_view what, Executor& executor) {
  if (chunked_checksum(bytes_of(file, segment), executor) == segment.checksum()) return {};
  return Status(ErrorCode::kInvalidFile, "the file is damaged: the ", segment.size(), " bytes of ",
                what, " at ", segment.offset(), " do not match their checksum");
}

}  // namespace

std::span<const std::byte> Program::segment(uint32_t index) const {
  return bytes_of(bytes_, *root_->segments()->Get(index));
}

int64_t Program::weight_bytes() const {
  uint64_t total = 0;
  for_each_segment(bytes_, [&](const schema::Segment& segment) { total += segment.size(); });
  return static_cast<int64_t>(total);
}

Status Program::verify_segment(uint32_t index, Executor& executor) const {
  if (is_verified(index)) return {};
  RUSHLIGHT_TRY(verify(bytes_, *root_->segments()->Get(index), "weights", executor));
  verified_[index].store(true, std::memory_order_relaxed);
  return {};
}

Status Program::verify_weights() const {
  Status status;
  SerialExecutor executor;
  for_each_segment(bytes_, [&](const schema::Segment& segment) {
    if (status.ok()) status = verify(bytes_, segment, "weights", executor);
  });
  return status;
}

Result<uint64_t> Program::check_file() const {
  return monitor_ != nullptr ? monitor_->check(*this) : Result<uint64_t>(0);
}

int Program::attachment_count() const { return static_cast<int>(root_->attachments()->size()); }

std::string_view Program::attachment_name(int index) const {
  return text_of(root_->attachments()->Get(index)->name());
}

Result<std::string_view> Program::attachment(std::string_view name) const {
  for (const schema::Attachment* attachment : *root_->attachments()) {
    if (text_of(attachment->name()) != name) continue;
    RUSHLIGHT_TRY(check_file().status());
    SerialExecutor executor;
    RUSHLIGHT_TRY(verify(bytes_, *root_->segments()->Get(attachment->segment()), name, executor));
    const auto bytes = segment(attachment->segment());
    return std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  }
  return Status(ErrorCode::kInvalidArgument, "the file has no attachment '", name, "'");
}

}  // namespace rushlight
