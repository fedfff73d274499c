#include "cli/files.h"

#include "cli/errors.h"
#include "compiler/write/atomic_file.h"
#include "rushlight/host.h"

namespace rushlight::cli {

SharedBytes map_file(const std::filesystem::path& path) {
  const auto file = std::make_shared<MappedFile>(value_of(MappedFile::open(path.c_str())));
  return {file->bytes(), file};
}

void write_json(const std::filesystem::path& path, const Json& json) {
  const std::string text = json.text() + "\n";
  AtomicFile file(path);
  file.write(std::as_bytes(std::span(text)));
  file.commit();
}

bool starts_with(std::span<const std::byte> bytes, std::string_view prefix) {
  return std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size())
      .starts_with(prefix);
}

void require_extension(const std::filesystem::path& output, std::string_view extension) {
  const std::string found = output.extension().string();
  if (found == extension) return;
  throw UsageError(fmt::format("{}: the extension picks the output's format: expected {}, found {}",
                               output.string(), extension, found.empty() ? "none" : found));
}

}  // namespace rushlight::cli
