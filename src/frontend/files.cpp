#include "frontend/files.h"

#include "frontend/errors.h"

namespace rushlight {
namespace {

[[noreturn]] void refuse_extension(const std::filesystem::path& output, std::string_view expected) {
  const std::string found = output.extension().string();
  throw UsageError(fmt::format("{}: the extension picks the output's format: expected {}, found {}",
                               output.string(), expected, found.empty() ? "none" : found));
}

}  // namespace

void write_text(const std::filesystem::path& path, std::string_view text) {
  write_file(path, std::as_bytes(std::span(text)));
}

void write_json(const std::filesystem::path& path, const Json& json) {
  write_text(path, json.text() + "\n");
}

void require_extension(const std::filesystem::path& output, std::string_view extension) {
  if (output.extension() != extension) refuse_extension(output, extension);
}

FileFormat output_format(const std::filesystem::path& output) {
  const std::optional<FileFormat> format = format_of(output);
  if (!format) refuse_extension(output, ".rush, .pte or .tflite");
  return *format;
}

}  // namespace rushlight
