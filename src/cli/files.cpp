#include "cli/files.h"

#include "cli/errors.h"
#include "compiler/write/atomic_file.h"

namespace rushlight::cli {
namespace {

[[noreturn]] void refuse_extension(const std::filesystem::path& output, std::string_view expected) {
  const std::string found = output.extension().string();
  throw UsageError(fmt::format("{}: the extension picks the output's format: expected {}, found {}",
                               output.string(), expected, found.empty() ? "none" : found));
}

}  // namespace

void write_text(const std::filesystem::path& path, std::string_view text) {
  AtomicFile file(path);
  file.write(std::as_bytes(std::span(text)));
  file.commit();
}

void write_json(const std::filesystem::path& path, const Json& json) {
  write_text(path, json.text() + "\n");
}

bool starts_with(std::span<const std::byte> bytes, std::string_view prefix) {
  return std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size())
      .starts_with(prefix);
}

void require_extension(const std::filesystem::path& output, std::string_view extension) {
  if (output.extension() != extension) refuse_extension(output, extension);
}

FileFormat output_format(const std::filesystem::path& output) {
  const std::optional<FileFormat> format = format_of(output);
  if (!format) refuse_extension(output, ".rush, .pte or .tflite");
  return *format;
}

}  // namespace rushlight::cli
