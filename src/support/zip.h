// Reads zip archives that lie in memory.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "rushlight/shared.h"

namespace rushlight {

struct ZipMember {
  std::string name;
  /// A view of the archive if the member is stored, at whatever alignment it has there. A
  /// compressed member is inflated.
  SharedBytes contents;
};

class ZipArchive {
 public:
  /// A nested archive's CRCs are not checked, since the outer archive's cover it. It must not be
  /// compressed, because two levels of inflation would multiply a zip bomb's ratio.
  enum class Place : uint8_t { kOutermost, kNested };

  /// Throws Error if `bytes` is not a whole zip archive.
  explicit ZipArchive(const SharedBytes& bytes, Place place = Place::kOutermost);

  /// Replaces the limit on the inflated size, and throws to refuse the archive. It is called before
  /// anything is inflated, with the first kHeadBytes of each member and the full sizes.
  using Validator =
      std::function<void(const std::vector<ZipMember>& heads, std::span<const uint64_t> sizes)>;
  static constexpr size_t kHeadBytes = 4096;
  ZipArchive(const SharedBytes& bytes, const Validator& validate);

  /// The files, without the folders, in the order in which they are stored.
  const std::vector<ZipMember>& members() const { return members_; }
  /// Null if there is no such member.
  const SharedBytes* find(std::string_view name) const;
  /// Throws Error if there is no such member.
  const SharedBytes& at(std::string_view name) const;

 private:
  void read(const SharedBytes& bytes, Place place);

  std::vector<ZipMember> members_;
  std::unordered_map<std::string, size_t> index_;
};

/// Whether `bytes` begins as a zip archive does.
bool has_zip_signature(std::span<const std::byte> bytes);

}  // namespace rushlight
