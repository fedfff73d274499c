#include "pt2/support.h"

#include <fstream>
#include <iterator>
#include <stdexcept>

#include <archive.h>
#include <archive_entry.h>

#include "rushlight/error.h"
#include "support/zip.h"

namespace rushlight::pt2 {

SharedBytes bytes_of(std::string_view text) {
  // Not a string, whose spare capacity would hide an overrun from the sanitizer.
  const auto owner = std::make_shared<std::vector<char>>(text.begin(), text.end());
  return {std::as_bytes(std::span(*owner)), owner};
}

std::string string_of(const SharedBytes& bytes) {
  const auto* data = reinterpret_cast<const char*>(bytes.bytes.data());
  return {data, data + bytes.bytes.size()};
}

SharedBytes fixture(std::string_view name) {
  const std::string path = RUSHLIGHT_TEST_DATA "/pt2-versions/" + std::string(name);
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot open " + path);
  return bytes_of(std::string(std::istreambuf_iterator<char>(file), {}));
}

SharedBytes make_zip(const Members& members, const char* options) {
  std::string output;
  archive* writer = archive_write_new();
  archive_write_set_format_zip(writer);
  archive_write_set_bytes_per_block(writer, 0);
  if (archive_write_set_options(writer, options) != ARCHIVE_OK) throw std::logic_error(options);
  const auto append = [](archive*, void* text, const void* data, size_t size) {
    static_cast<std::string*>(text)->append(static_cast<const char*>(data), size);
    return static_cast<la_ssize_t>(size);
  };
  archive_write_open(writer, &output, nullptr, append, nullptr);
  for (const auto& [name, contents] : members) {
    archive_entry* entry = archive_entry_new();
    archive_entry_set_pathname(entry, name.c_str());
    archive_entry_set_filetype(entry, name.ends_with('/') ? AE_IFDIR : AE_IFREG);
    archive_entry_set_size(entry, static_cast<la_int64_t>(contents.size()));
    archive_write_header(writer, entry);
    archive_write_data(writer, contents.data(), contents.size());
    archive_entry_free(entry);
  }
  archive_write_free(writer);
  return bytes_of(output);
}

SharedBytes with_member(const SharedBytes& zip, std::string_view suffix,
                        const std::function<std::string(std::string)>& edit) {
  const ZipArchive original(zip);
  Members members;
  bool found = false;
  for (const ZipMember& member : original.members()) {
    members.emplace_back(member.name, string_of(member.contents));
    if (!member.name.ends_with(suffix)) continue;
    members.back().second = edit(members.back().second);
    found = true;
  }
  if (!found) throw std::logic_error("no member " + std::string(suffix));
  return make_zip(members);
}

SharedBytes with_edit(const SharedBytes& zip, std::string_view suffix, std::string_view from,
                      std::string_view to) {
  return with_member(zip, suffix, [&](std::string text) {
    return text.replace(text.find(from), from.size(), to);  // Throws if `from` is absent.
  });
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

std::string show(const aten::Formula& formula) {
  using Kind = aten::Formula::Kind;
  static const std::map<Kind, std::string> operators = {
      {Kind::kAdd, "+"},   {Kind::kMul, "*"},    {Kind::kMin, "min"},     {Kind::kMax, "max"},
      {Kind::kAnd, "and"}, {Kind::kOr, "or"},    {Kind::kFloorDiv, "//"}, {Kind::kMod, "%"},
      {Kind::kPow, "**"},  {Kind::kEq, "=="},    {Kind::kLt, "<"},        {Kind::kLe, "<="},
      {Kind::kNot, "not"}, {Kind::kTrueDiv, "/"}};
  switch (formula.kind) {
    case Kind::kInteger: return std::to_string(formula.integer);
    case Kind::kSymbol: return formula.text;
    case Kind::kSizeOf: return formula.text + "." + std::to_string(formula.integer);
    case Kind::kValueOf: return "$" + formula.text;
    case Kind::kReal: return std::to_string(formula.real);
    case Kind::kOther: return "?";
    default: break;
  }
  std::string text = "(" + operators.at(formula.kind);
  for (const aten::Formula& operand : formula.operands) text += " " + show(operand);
  return text + ")";
}

}  // namespace rushlight::pt2
