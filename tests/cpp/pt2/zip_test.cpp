#include "support/zip.h"

#include <algorithm>

#include <gmock/gmock.h>
#include <sys/mman.h>

#include "pt2/support.h"
#include "support/bytes.h"

namespace rushlight::pt2 {
namespace {

using testing::HasSubstr;

const Members kMembers = {{"b", "first"}, {"empty", ""}, {"a/c", std::string(5000, 'x')}};

Members members_of(const ZipArchive& zip) {
  Members members;
  for (const ZipMember& member : zip.members()) {
    members.emplace_back(member.name, string_of(member.contents));
  }
  return members;
}

TEST(Zip, ReadsMembersInOrder) {
  for (const char* options :
       {"compression=store", "compression=deflate", "compression=store,zip64"}) {
    const ZipArchive zip(make_zip(kMembers, options));
    EXPECT_EQ(members_of(zip), kMembers) << options;
    EXPECT_EQ(string_of(zip.at("b")), "first");
    EXPECT_EQ(zip.find("c"), nullptr);
  }
  EXPECT_EQ(ZipArchive(make_zip({{"a/", ""}, {"a/b", ""}})).members().size(), 1);
}

// libarchive does not document the position from which the reader takes a member's offset.
TEST(Zip, StoredMembersAreViewsEvenWhenNested) {
  const SharedBytes bytes = make_zip({{"pad", "."}, {"inner", string_of(make_zip(kMembers))}});
  const SharedBytes member = ZipArchive(ZipArchive(bytes).at("inner")).at("b");
  EXPECT_EQ(member.bytes.data(), bytes.bytes.data() + string_of(bytes).find("first"));
  EXPECT_EQ(member.owner, bytes.owner);
}

TEST(Zip, ReadsUnicodeNamesInAnyLocale) {
  std::string text = string_of(fixture("torch-2.14.pt2"));  // Its names are flagged as UTF-8.
  for (size_t at = 0; (at = text.find("torch-2.14/", at)) != std::string::npos;) {
    text.replace(at, 2, "é");
  }
  EXPECT_EQ(string_of(ZipArchive(bytes_of(text)).at("érch-2.14/archive_format")), "pt2");
}

/// Little-endian fields, each a value and its width.
std::string fields(std::initializer_list<std::pair<uint64_t, int>> values) {
  std::string text;
  for (auto [value, width] : values) {
    for (int i = 0; i < width; ++i, value >>= 8) text += static_cast<char>(value);
  }
  return text;
}

TEST(Zip, ReadsPast4GiBWithoutTouchingTheData) {
  constexpr uint64_t kBig = uint64_t{5} << 30;
  constexpr uint64_t kEscape = 0xffffffff;
  // Both headers hold: version, flags, method, time, checksum, two sizes and two lengths.
  const auto common = [&](uint64_t extra_size) {
    return fields({{45, 2}, {0, 12}, {kEscape, 4}, {kEscape, 4}, {1, 2}, {extra_size, 2}});
  };
  const auto local = [&](const char* name, uint64_t size) {
    return "PK\3\4" + common(20) + name + fields({{1, 2}, {16, 2}, {size, 8}, {size, 8}});
  };
  const auto central = [&](const char* name, uint64_t size, uint64_t offset) {
    return "PK\1\2" + fields({{45, 2}}) + common(28) + fields({{0, 10}, {kEscape, 4}}) + name +
           fields({{1, 2}, {24, 2}, {size, 8}, {size, 8}, {offset, 8}});
  };
  const std::string head = local("a", kBig);
  const uint64_t tail_at = head.size() + kBig;
  std::string tail = local("b", 4) + "last";
  const uint64_t directory_at = tail_at + tail.size();
  const std::string directory = central("a", kBig, 0) + central("b", 4, tail_at);
  tail += directory + "PK\6\6" +
          fields({{44, 8},
                  {45, 2},
                  {45, 2},
                  {0, 8},
                  {2, 8},
                  {2, 8},
                  {directory.size(), 8},
                  {directory_at, 8}});
  tail += "PK\6\7" + fields({{0, 4}, {directory_at + directory.size(), 8}, {1, 4}});
  tail += "PK\5\6" + fields({{0, 4}, {2, 2}, {2, 2}, {directory.size(), 4}, {kEscape, 4}, {0, 2}});

  // Only the two ends are accessible, so reading the large member would crash.
  constexpr uint64_t kWindow = 1 << 20;
  constexpr uint64_t kMapped = kBig + kWindow;
  void* memory = mmap(nullptr, kMapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(memory, MAP_FAILED);
  auto* file = static_cast<char*>(memory);
  ASSERT_EQ(mprotect(file, kWindow, PROT_READ | PROT_WRITE), 0);
  ASSERT_EQ(mprotect(file + kBig - kWindow, 2 * kWindow, PROT_READ | PROT_WRITE), 0);
  std::ranges::copy(head, file);
  std::ranges::copy(tail, file + tail_at);

  const ZipArchive zip({std::as_bytes(std::span(file, tail_at + tail.size()))},
                       ZipArchive::Place::kNested);
  EXPECT_EQ(zip.at("a").bytes.size(), kBig);
  EXPECT_EQ(string_of(zip.at("b")), "last");
  munmap(memory, kMapped);
}

TEST(Zip, ChecksCompressedMembers) {
  std::string text = string_of(make_zip({{"a", std::string(5000, 'x')}}, "compression=deflate"));
  text[text.find("PK\7\10") + 4] ^= 1;  // The checksum, after the data and in the directory.
  text[text.find("PK\1\2") + 16] ^= 1;
  EXPECT_THAT(error_of([&] { ZipArchive(bytes_of(text)).at("a"); }), HasSubstr("'a' is damaged"));
}

TEST(Zip, ANestedOneMayNotBeCompressed) {
  const SharedBytes bytes = make_zip(kMembers, "compression=deflate");
  EXPECT_THAT(error_of([&] { ZipArchive(bytes, ZipArchive::Place::kNested); }),
              HasSubstr("expected no compression"));
}

TEST(Zip, CopiesOnlyUnalignedBytes) {
  const SharedBytes whole = bytes_of("0123456789");
  EXPECT_EQ(aligned(whole, 8).bytes.data(), whole.bytes.data());
  const SharedBytes copy = aligned({whole.bytes.subspan(1), whole.owner}, 8);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(copy.bytes.data()) % 8, 0);
  EXPECT_EQ(string_of(copy), "123456789");
}

}  // namespace
}  // namespace rushlight::pt2
