#include <algorithm>
#include <filesystem>

#include <gmock/gmock.h>

#include "compiler/support.h"
#include "format/header.h"
#include "rushlight/compiler.h"
#include "rushlight/host.h"

namespace rushlight {
namespace {

using ::testing::HasSubstr;

CompiledProgram tiny_model() {
  const ModelSource source = {.path = RUSHLIGHT_TEST_DATA "/pt2-versions/torch-2.13.pt2"};
  return compile({&source, 1});
}

class DamagedFile : public ::testing::Test {
 protected:
  std::span<std::byte> bytes() const {
    return {const_cast<std::byte*>(file_.bytes.data()), file_.bytes.size()};
  }
  FileHeader& header() const { return *reinterpret_cast<FileHeader*>(bytes().data()); }
  static std::string failure(std::span<const std::byte> file) {
    return Model::from_memory(file, {.threads = 1}).status().message();
  }

 private:
  SharedBytes file_ = tiny_model().serialize();
};

TEST_F(DamagedFile, CutOffAnywhereIsRefused) {
  ASSERT_EQ(failure(bytes()), "");
  for (size_t size = 0; size < bytes().size(); ++size)
    ASSERT_NE(failure(bytes().first(size)), "") << size;
  EXPECT_THAT(
      failure(bytes().first(100)),
      HasSubstr("cut off: expected " + std::to_string(bytes().size()) + " bytes, found 100"));
}

TEST_F(DamagedFile, AnyChangeToTheProgramIsRefused) {
  for (std::byte& byte : bytes().subspan(sizeof(FileHeader), header().program_size)) {
    byte ^= std::byte{0x10};
    ASSERT_THAT(failure(bytes()), HasSubstr("damaged"));
    byte ^= std::byte{0x10};
  }
}

TEST_F(DamagedFile, ANewerVersionIsRefusedByNumber) {
  header().version = 99;
  EXPECT_THAT(failure(bytes()), HasSubstr("expected format version 1, found 99"));
}

TEST_F(DamagedFile, AMissingKernelIsNamed) {
  const KernelLibrary only = reference_kernels();
  EXPECT_THAT(Program::load(MemoryFile(bytes()), {&only, 1}, heap_allocator()).status().message(),
              HasSubstr("kernel 'stem_conv2d' of backend 'cpu'"));
}

TEST(Writer, GivesTheSameBytesInMemoryAndOnDisk) {
  const auto path = std::filesystem::path(::testing::TempDir()) / "rushlight_writer_test.rush";
  tiny_model().save(path);
  const auto saved = MappedFile::open(path.c_str());
  std::filesystem::remove(path);
  ASSERT_TRUE(saved.ok());
  EXPECT_TRUE(std::ranges::equal(saved->bytes(), tiny_model().serialize().bytes));
}

}  // namespace
}  // namespace rushlight
